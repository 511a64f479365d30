"""The outcome of a run, which each pass hands on with more in it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tslint.core.finding import Finding, ModuleClass, Span

Verdict = Literal["ready", "faulty", "unchecked"]


@dataclass(frozen=True)
class DimRange:
    """The sizes of one dimension that a file is valid for. Both ends are included."""

    name: str
    min: int = 1
    max: int | None = None
    """None where no limit was found."""
    step: int = 1
    largest_tried: int | None = None


@dataclass(frozen=True)
class ValidRange:
    dims: tuple[DimRange, ...] = ()
    conditions: tuple[str, ...] = ()
    """What must hold between dimensions, as Python expressions."""

    def as_json(self) -> dict[str, object]:
        keys = ("min", "max", "step", "largest_tried")
        dims = {dim.name: {key: getattr(dim, key) for key in keys} for dim in self.dims}
        return {"dims": dims, "conditions": list(self.conditions)}


@dataclass(frozen=True)
class NotRun:
    """The first line of a branch that no input took."""

    span: Span
    message: str
    is_switched_off: bool
    """By the model's configuration, so that no input could take it."""


@dataclass(frozen=True)
class ModelResult:
    """What running one model through one exporter showed."""

    name: str
    target: str
    device: str
    simulated: bool
    verdict: Verdict
    reason: str | None = None
    inputs: tuple[tuple[str, ...], ...] = ()
    """Every input that was compared with eager mode: what `ready` stands for."""
    named: bool = True
    """False for a model that was discovered."""
    settings_entry: str | None = None
    """For an unchecked model, the TOML to fill in."""
    remarks: tuple[str, ...] = ()
    """What limits the verdict, such as an output that does not respond to the input."""
    valid_for: ValidRange | None = None
    artifact: Path | None = None
    """The file that was judged, where it still exists."""
    recipe: Path | None = None
    """The script that makes that file again."""
    not_run: tuple[NotRun, ...] = ()
    """The model's lines that no input reached."""
    only_ran: bool = False
    """A file with no model to compare with. At best it is `unchecked`, with exit code 0."""
    cannot_run: bool = False
    """It needs what this torch lacks, which fails the run even if it was only discovered."""

    @property
    def is_left_out(self) -> bool:
        """Whether a check that was asked for could not be made."""
        return self.verdict == "unchecked" and not self.only_ran


@dataclass(frozen=True)
class FixResult:
    """What became of one fix. Its place is where the finding stood when the fix was tried."""

    code: str
    span: Span
    message: str
    applied: bool
    proven: bool = False
    """A run showed that the fix cures the fault and changes nothing else."""
    reason: str | None = None
    """Why it was not applied."""


@dataclass(frozen=True)
class Report:
    findings: tuple[Finding, ...] = ()
    models: tuple[ModelResult, ...] = ()
    files: int = 0
    modules: tuple[ModuleClass, ...] = ()
    errors: tuple[str, ...] = ()
    """What kept tslint from doing its job. Any of them makes the exit code 2."""
    remarks: tuple[str, ...] = ()
    """Lines for the summary, such as what was not checked."""
    targets: tuple[str, ...] = ()
    suppressed: int = 0
    baselined: int = 0
    fixes: tuple[FixResult, ...] = ()
    unfixed: tuple[Finding, ...] = ()
    """Under `--fix` and `--diff`, the findings to name if they say why they have no fix."""

    @property
    def exit_code(self) -> int:
        unchecked = [model for model in self.models if model.is_left_out]
        none_checked = bool(unchecked) and len(unchecked) == len(self.models)
        if self.errors or none_checked or any(each.named or each.cannot_run for each in unchecked):
            return 2
        return int(any(finding.fails_run for finding in self.findings))


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during the dynamic pass, with what had been found by then."""

    def __init__(self, report: Report) -> None:
        super().__init__()
        self.report = report


def left_open(report: Report, model: ModelResult) -> list[Finding]:
    """The warnings that still stand against a model which is `ready`."""
    if model.verdict != "ready":
        return []
    run = (model.name, model.target)
    return [each for each in report.findings if each.fails_run and run in each.open_in]
