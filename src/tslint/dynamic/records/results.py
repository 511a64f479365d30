"""The results of examining one model: faults, outcomes and verdicts. They can be pickled."""

from dataclasses import dataclass
from enum import Flag, auto
from pathlib import Path
from typing import Any, Literal

from tslint.catalogue import RULES
from tslint.core.finding import Finding, Related, Span
from tslint.core.report import NotRun, ValidRange, Verdict
from tslint.core.rule import Kind, Severity


class Lack(Flag):
    """What an exporter or a runtime did not have for an operator."""

    NOTHING = 0
    TRANSLATION = auto()
    OPSET = auto()
    DTYPE = auto()
    SIZES = auto()
    """The legacy ONNX exporter could not infer a size."""
    VALUES = auto()
    """The values of a tensor, or a size that they decide."""
    FAKE = auto()
    """A rule for the shape of the operator's result."""
    UNIT_AXIS = auto()
    """The size of 1 that ONNX asks of an axis that is squeezed."""


@dataclass(frozen=True)
class Cause:
    """What a fault's message says, as data for the code that goes on to choose the advice."""

    operator: str = ""
    """The operator at fault, by torch's name for it."""
    lacks: Lack = Lack.NOTHING
    dtypes: frozenset[str] = frozenset()
    """The dtypes that the runtime objected to."""
    limit: str = ""
    """For a guard, the inputs that it allows, in words."""
    stage: Literal["", "output", "solver", "optimiser", "loading"] = ""
    """The step of an export at which it went wrong, if the model's own calls did not."""


@dataclass(frozen=True)
class Fault:
    """A fault that a run showed, placed at the line to change."""

    code: str
    span: Span
    message: str
    """What is wrong with the line. A static finding at the same place keeps its own."""
    proof: str
    """What happened, which becomes the evidence's message."""
    failed_with: tuple[str, ...] = ()
    traced_with: tuple[str, ...] = ()
    """The example that was exported, if it differs from the outcome's."""
    related: tuple[Related, ...] = ()
    help: str | None = None
    severity: Severity | None = None
    """The severity, if not the default: a rule's note stays a note, and all else is an error."""
    callers: tuple[Span, ...] = ()
    """The calls that lead to `span`, innermost first."""
    mixes_devices: bool = False
    """Whether a device pin does harm even on the device that the model was exported on."""
    subject: str | None = None
    """The name that tells findings on one line apart: see `Finding.subject`."""
    is_symptom: bool = False
    """Whether to drop this fault once a line is blamed for a mismatch, which is its cause."""
    cause: Cause = Cause()
    workaround: str | None = None
    """What the saved script does about it. The fault then harms only a plain export."""

    @classmethod
    def confirming(cls, suspect: Finding, proof: str, given: tuple[str, ...] = ()) -> "Fault":
        """The fault for a finding of the file audit that a run has now confirmed."""
        fields = {name: getattr(suspect, name) for name in ("related", "help", "subject")}
        severity: Severity = "error" if suspect.fails_run else "note"
        return cls(
            suspect.code, suspect.span, suspect.message, proof, given, severity=severity, **fields
        )

    @property
    def kind(self) -> Kind:
        return RULES[self.code].kind

    @property
    def is_note(self) -> bool:
        return (self.severity or RULES[self.code].severity) == "note"


@dataclass(frozen=True)
class Clearance:
    """A static finding that the run refutes, or that the declared dimensions rule out."""

    code: str
    span: Span
    reason: str
    only_fixed_dims: bool = False
    """Whether the finding stands, but depends only on dimensions declared fixed."""
    is_unreachable: bool = False
    """Whether the finding stands, but no input to this model can reach it."""


@dataclass(frozen=True)
class Outcome:
    """The result of checking one model with one exporter."""

    target: str
    unchecked: str | None = None
    """Why the model cannot be called ready, even with no fault."""
    traced_with: tuple[str, ...] = ()
    inputs: tuple[tuple[str, ...], ...] = ()
    faults: tuple[Fault, ...] = ()
    clearances: tuple[Clearance, ...] = ()
    remarks: tuple[str, ...] = ()
    valid_for: ValidRange | None = None
    artifact: Path | None = None
    """The file that was judged, where it still exists."""
    recipe: Path | None = None
    """The script that makes that file again."""
    errors: tuple[str, ...] = ()
    """What tslint was asked to do with the file, and could not."""
    not_run: tuple[NotRun, ...] = ()
    """The model's lines that no input reached."""
    only_ran: bool = False
    """Whether the file was only run, with no model to compare it with."""

    @property
    def verdict(self) -> Verdict:
        if not all(fault.is_note or fault.workaround for fault in self.faults):
            return "faulty"
        return "unchecked" if self.unchecked else "ready"


@dataclass(frozen=True)
class Change:
    """How a model's eager results compare with those from before its source was changed."""

    inputs: int = 0
    """How many inputs were recorded or compared."""
    difference: str | None = None
    """The first difference that was found. `given`, `ran` and `entry` describe its input."""
    given: tuple[str, ...] = ()
    ran: frozenset[tuple[Path, int]] = frozenset()
    entry: Span | None = None
    failure: str | None = None
    """Why nothing was recorded or compared."""


@dataclass(frozen=True)
class Examination:
    name: str
    outcomes: tuple[Outcome, ...]
    device: str = "cpu"
    simulated: bool = False
    named: bool = True
    classes: frozenset[tuple[Path, str]] = frozenset()
    """File and name of the class of every module in the model, with their base classes."""
    reached: frozenset[tuple[Path, int]] = frozenset()
    """File and first line of each statement that was seen to run."""
    settings_entry: str | None = None
    crash: str | None = None
    """Where no input could be inferred, what the model raised on the closest guess."""
    change: Change | None = None
    cannot_run: bool = False
    """Whether it needs what this torch lacks, so that no guess of tslint's is to blame."""

    @classmethod
    def failed(
        cls, name: str, targets: tuple[str, ...], reason: str, **fields: Any
    ) -> "Examination":
        """The examination of a model that could not be imported, built or run."""
        return cls(name, tuple(Outcome(target, unchecked=reason) for target in targets), **fields)


@dataclass(frozen=True)
class Provisional:
    """What stands if the child dies in its search for workarounds."""

    examination: Examination


@dataclass(frozen=True)
class Checked:
    """What one check of a saved file adds to its outcome."""

    faults: tuple[Fault, ...] = ()
    remarks: tuple[str, ...] = ()
    unchecked: str | None = None
    """Why a check that was called for could not be made."""

    def __add__(self, other: "Checked") -> "Checked":
        faults, remarks = self.faults + other.faults, self.remarks + other.remarks
        return Checked(faults, remarks, self.unchecked or other.unchecked)
