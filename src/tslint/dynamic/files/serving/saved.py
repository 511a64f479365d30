"""A saved archive that torch itself runs, and what the checks on it have in common."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch

from tslint import internals
from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.core.targets import TARGETS, Format
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs, seeds
from tslint.dynamic.runtime.placing import Placement, left_on_host
from tslint.dynamic.targets.export.runtime import ProgramArtifact
from tslint.dynamic.targets.torchscript import TorchScriptArtifact
from tslint.internals import torchscript


@dataclass(frozen=True)
class Saved:
    path: Path
    shown: str
    """What messages call the file."""
    target: str
    place: Span
    """The line to blame where none is better: the save, or the model's `forward`."""
    example: Example | None = None
    """The arguments that the loaded model takes."""
    method: str = "forward"
    device: str = "cpu"
    """Where it really runs, so never a simulated device."""
    seed: int = 0
    optimised_at: Span | None = None

    @property
    def format(self) -> Format:
        return TARGETS[self.target].format

    def loader_failure(self) -> str | None:
        """Why an error in loading it would say nothing about the file."""
        is_torchscript = self.format == "torchscript"
        return internals.shared_failure() or (
            torchscript.archive_failure() if is_torchscript else None
        )

    def load(self) -> Artifact:
        """The loaded artifact. An exported program stays on the device it was saved on."""
        runtime, device = (
            (ProgramArtifact, None) if self.format == "pt2" else (TorchScriptArtifact, self.device)
        )
        artifact = runtime(TARGETS[self.target], self.path, method=self.method, device=device)
        artifact.load()
        return artifact

    def run(self, artifact: Artifact) -> Any:
        """One call on a copy of the example, with the same random numbers each time."""
        with self.seeded():
            return artifact.run(self.placed())

    def placed(self) -> Example:
        assert self.example
        return Placement(self.device, left_on_host(self.example)).example(self.example)

    def fault(
        self,
        rule: Rule,
        message: str,
        proof: str,
        span: Span | None = None,
        help: str | None = None,
    ) -> Fault:
        fault = Fault(rule.code, span or self.place, message, proof, help=help, subject=self.shown)
        return fault if fault.is_note else replace(fault, failed_with=self.described)

    @property
    def described(self) -> tuple[str, ...]:
        return inputs.describe(self.example) if self.example else ()

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Inference with the same random numbers each time. The caller's come back after it."""
        with seeds.generators_kept(), torch.no_grad():
            seeds.seed_all(self.seed)
            yield
