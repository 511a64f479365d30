"""Runs a saved exported program in Python, where its guards are checked."""

from typing import Any

import torch

from tslint.dynamic import internals
from tslint.dynamic.artifact import Artifact
from tslint.dynamic.patching import quiet
from tslint.dynamic.probing.inputs import tensors_in
from tslint.dynamic.subject import Example


class ProgramArtifact(Artifact):
    def _read(self) -> Any:
        with quiet():
            return torch.export.load(self.path).module()

    def _call(self, given: Example) -> Any:
        output = super()._call(given)
        # torch 2.8 keeps as a constant the placeholder of what it could not follow.
        if any(map(internals.is_fake, tensors_in(output))):
            raise RuntimeError("its output is a fake tensor, which has no values")
        return output
