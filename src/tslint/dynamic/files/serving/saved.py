"""A saved model, and what the checks on it have in common."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import torch

from tslint import internals
from tslint.core.finding import Evidence, Finding, Span
from tslint.core.rule import Rule, Severity
from tslint.core.targets import TARGETS, Format
from tslint.dynamic.runtime.inputs import mapped
from tslint.internals import torchscript


@dataclass(frozen=True)
class ModelCall:
    """The arguments that the loaded model takes."""

    args: tuple[Any, ...] = ()
    kwargs: Mapping[str, Any] = field(default_factory=dict)
    described: tuple[str, ...] = ()
    method: str = "forward"
    may_be_refused: bool = False
    """An odd or small size, which the model may reject in eager mode too."""

    def entry(self, model: Any) -> Any:
        return model if self.method == "forward" else getattr(model, self.method)

    def map(self, change: Callable[[torch.Tensor], Any]) -> "ModelCall":
        args, kwargs = mapped((self.args, dict(self.kwargs)), change)
        return replace(self, args=args, kwargs=kwargs)

    def on(self, model: Callable[..., Any]) -> Any:
        """Call a model on a copy, which it is free to change."""
        given = self.map(lambda tensor: tensor.detach().clone())
        return self.entry(model)(*given.args, **given.kwargs)


@dataclass(frozen=True)
class Saved:
    path: Path
    shown: str
    """What messages call the file."""
    model: str
    target: str
    place: Span
    """The line to blame where none is better: the save, or the model's `forward`."""
    call: ModelCall | None = None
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

    def load(self) -> Any:
        if self.format == "pt2":
            return torch.export.load(self.path).module()
        if self.format == "torchscript":
            return torchscript.load(self.path, self.device)
        raise ValueError(f"torch does not load the {self.format} format")

    def finding(
        self,
        rule: Rule,
        message: str,
        proof: str,
        *,
        span: Span | None = None,
        severity: Severity | None = None,
        help: str | None = None,
    ) -> Finding:
        suspect = Finding.of(
            rule,
            span or self.place,
            message,
            (self.target,),
            severity=severity,
            help=help,
            subject=self.shown,
        )
        return self.confirm(suspect, proof)

    def confirm(self, suspect: Finding, proof: str) -> Finding:
        given = self.call.described if self.call else ()
        is_note = suspect.severity == "note"
        evidence = Evidence(self.model, self.target, self.seed, (), () if is_note else given, proof)
        return replace(
            suspect,
            status="confirmed",
            severity="note" if is_note else "error",
            models=(self.model,),
            evidence=(evidence,),
        )

    @contextmanager
    def seeded(self) -> Iterator[None]:
        """Inference with the same random numbers each time. The caller's come back after it."""
        devices = [torch.device(self.device)] if self.device.startswith("cuda") else []
        with torch.random.fork_rng(devices), torch.no_grad():
            torch.manual_seed(self.seed)
            yield


@dataclass(frozen=True)
class Checked:
    findings: tuple[Finding, ...] = ()
    remarks: tuple[str, ...] = ()
    unchecked: str | None = None
    """Why a check that was called for could not be made."""

    def __add__(self, other: "Checked") -> "Checked":
        return Checked(
            self.findings + other.findings,
            self.remarks + other.remarks,
            self.unchecked or other.unchecked,
        )
