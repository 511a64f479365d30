"""What the analysis of one file yields. Its findings may lie in any file that it calls into."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tslint.analysis.limits import Limit
from tslint.core.finding import Finding, ModuleClass, Span


@dataclass(frozen=True)
class Candidate:
    """A finding that stands unless other files show its models to be used in a harmless way."""

    finding: Finding
    statement: int
    """The first line of its statement: one statement gets one finding from a rule."""
    roots: tuple[ModuleClass, ...] = ()
    """The outermost models that reach it. Empty if a script or function does."""
    outermost_only: bool = False


@dataclass(frozen=True)
class Use:
    """A model that is called by another."""

    model: ModuleClass
    always_scripted: bool


class Unfollowed(NamedTuple):
    """A call at which the analysis reached one of its limits."""

    limit: Limit
    file: str
    line: int
    callee_file: str


@dataclass
class FileResult:
    candidates: list[Candidate] = field(default_factory=list)
    modules: list[ModuleClass] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    skipped: list[tuple[str, int]] = field(default_factory=list)
    """The files and lines of functions that could not be analysed."""
    unfollowed: list[Unfollowed] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    read: dict[str, str] = field(default_factory=dict)
    """A digest of each file that the result depends on."""
    missing: list[str] = field(default_factory=list)
    """Paths where an import looked in vain."""
    unfixed: list[str] = field(default_factory=list)
    """The files whose findings were not to be shown, and so were given no fixes."""
    unseen: list[Span] = field(default_factory=list)
    """For a named model: the calls of parts whose class the source does not show."""
