"""Runs a TorchScript archive, whether it was traced or scripted."""

from typing import Any

import torch

from tslint.dynamic.artifact import Artifact


class TorchScriptArtifact(Artifact):
    def _read(self) -> Any:
        return torch.jit.load(self.path)  # type: ignore[no-untyped-call]
