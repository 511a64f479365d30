"""One fault, with its place, its proof and its cure."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from tslint.core.rule import Kind, Rule, Severity

Status = Literal["suspected", "confirmed", "refuted"]


@dataclass(frozen=True, order=True)
class Span:
    """A stretch of a file. Lines and columns count characters from 1; the end is excluded."""

    path: Path
    line: int
    column: int
    end_line: int
    end_column: int
    cell: int | None = None
    """Set last of all, when a notebook's lines are counted again from their cell."""


@dataclass(frozen=True)
class Related:
    span: Span
    message: str
    is_caller: bool = False
    """A run came through here on its way to the fault."""
    is_cure: bool = False
    """The user's own call, where a change spares the library's line."""


@dataclass(frozen=True, order=True)
class Edit:
    line: int
    column: int
    end_line: int
    end_column: int
    text: str
    cell: int | None = None
    """As for `Span`."""


@dataclass(frozen=True)
class Fix:
    """Edits to the finding's own file. The message of an unsafe fix names its assumption."""

    safe: bool
    message: str
    edits: tuple[Edit, ...]


class Offer(NamedTuple):
    """What the rewrites made of a finding: its fields of these names."""

    fix: Fix | None = None
    why_no_fix: str | None = None


@dataclass(frozen=True)
class Evidence:
    model: str
    target: str
    seed: int
    traced_with: tuple[str, ...]
    failed_with: tuple[str, ...]
    message: str
    workaround: str | None = None
    """What the saved script of this model and target does about the fault."""


@dataclass(frozen=True, order=True)
class ModuleClass:
    """An `nn.Module` subclass, as the source shows it."""

    path: Path
    name: str
    line: int


@dataclass(frozen=True)
class Finding:
    code: str
    name: str
    kind: Kind
    severity: Severity
    span: Span
    message: str
    help: str
    targets: tuple[str, ...]
    status: Status = "suspected"
    related: tuple[Related, ...] = ()
    fix: Fix | None = None
    why_no_fix: str | None = None
    """What blocked the rewrite that came nearest to a fix, if any came near."""
    models: tuple[str, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    owners: tuple[ModuleClass, ...] = ()
    """The classes whose methods lead here. Empty where no class does, or none is known."""
    ruled_out: str | None = None
    """Why the user's deployment rules this hazard out. Such a note is counted, not listed."""
    mixes_devices: bool = False
    """A device fault that does harm even where the model was traced, so `fixed-device` keeps it."""
    in_forward: bool = False
    """Its line runs when the model is called, and not when it is built or exported."""
    follows_values: bool = False
    """About a size that a tensor's values decide, so fixed input shapes do not rule it out."""
    subject: str | None = None
    """The file or operator that it is about, which tells apart one rule's faults at one place."""
    open_in: tuple[tuple[str, str], ...] = ()
    """The models and targets whose runs neither confirmed nor refuted it."""

    @classmethod
    def of(
        cls,
        rule: Rule,
        span: Span,
        message: str,
        targets: tuple[str, ...],
        *,
        status: Status = "suspected",
        severity: Severity | None = None,
        help: str | None = None,
        related: tuple[Related, ...] = (),
        evidence: tuple[Evidence, ...] = (),
        subject: str | None = None,
    ) -> "Finding":
        proven = status == "confirmed" and rule.severity != "note"
        return cls(
            code=rule.code,
            name=rule.name,
            kind=rule.kind,
            severity=severity or ("error" if proven else rule.severity),
            span=span,
            message=message,
            help=help or rule.help_for(targets),
            targets=targets,
            status=status,
            related=related,
            models=tuple(dict.fromkeys(item.model for item in evidence)),
            evidence=evidence,
            subject=subject,
        )

    @property
    def is_live(self) -> bool:
        """Neither refuted nor ruled out: the reader should see it."""
        return self.status != "refuted" and self.ruled_out is None

    @property
    def fails_run(self) -> bool:
        return self.severity != "note" and self.status != "refuted"
