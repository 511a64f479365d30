"""Runs a saved exported program in Python, where its guards are checked."""

from typing import Any

import torch

from tslint.dynamic.artifact import Artifact
from tslint.dynamic.patching import quiet


class ProgramArtifact(Artifact):
    def _read(self) -> Any:
        with quiet():
            return torch.export.load(self.path).module()
