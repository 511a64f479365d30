"""The steps of a search for workarounds: what was tried, what it showed, and what may come next."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Exported, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Outcome
from tslint.dynamic.records.workarounds import Workaround


@dataclass(frozen=True)
class Attempt:
    """One export of a model, and its comparison with eager mode."""

    outcome: Outcome
    exported: Exported | None = None
    """None if the model was refused."""
    matches: Sequence[Example] = ()
    mismatches: Sequence[Mismatch] = ()


@dataclass(frozen=True)
class Plan:
    """The chosen workarounds. Edits stay whole files, as later ones build on them."""

    chosen: Mapping[str, Workaround] = field(default_factory=dict)
    """By subject, such as the example. A later choice for a subject takes the earlier's place."""
    sources: Mapping[Path, bytes] = field(default_factory=dict)
    edits: tuple[str, ...] = ()
    """What each edit does and assumes, after the summary of its function's workaround."""

    def choosing(self, subject: str, workaround: Workaround) -> "Plan":
        return replace(self, chosen={**self.chosen, subject: workaround})


class Intrusion(IntEnum):
    """The order in which ways are tried."""

    EXAMPLE = 1
    SETTING = 2
    WRAPPER = 3
    OPERATOR = 4
    EDIT = 5
    REPAIR = 6


@dataclass(frozen=True)
class Way:
    """One thing that may cure one fault."""

    intrusion: Intrusion
    summary: str
    """What the script would do, as in "replaces `linspace`"."""
    key: Hashable
    """Equal for two ways that do the same."""
    added_to: Callable[[Plan], Plan | None] = field(compare=False)
    """Gives None if it no longer fits the plan."""

    @classmethod
    def of(cls, intrusion: Intrusion, workaround: Workaround, subject: str = "") -> "Way":
        summary, key = workaround.summary, (workaround.lines, workaround.definitions)
        return cls(
            intrusion, summary, key, lambda plan: plan.choosing(subject or summary, workaround)
        )


def wrapping(bench: Bench, decorator: str) -> str:
    """The statement that puts a decorator round the method which is exported."""
    method = f"model.{bench.subject.method}"
    return f"{method} = {decorator}({method})"
