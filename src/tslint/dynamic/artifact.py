"""An exported model, and the ways in which exporting or running one goes wrong."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tslint.core.rule import Target
from tslint.dynamic.results import Fault
from tslint.dynamic.subject import Example


@dataclass
class Artifact:
    """A model that was exported, saved and loaded again."""

    target: Target
    path: Path
    """The saved file. It lasts as long as the examination."""
    run: Callable[[Example], Any]
    """Calls the loaded model. It gets a copy of the example, without the subject's constants."""
    example: Example
    """What it was exported with."""
    loaded: Any = None
    """What the exporter's `load` returned."""
    faults: list[Fault] = field(default_factory=list)
    """What the export itself showed: notes, pins, refusals that were worked around."""
    remarks: list[str] = field(default_factory=list)
    own_random: bool = False
    """True where its random numbers are not torch's, so that only their shapes can be compared."""
    explained: bool = False
    """Whether a known fault, such as one of state or randomness, accounts for mismatches."""


@dataclass(frozen=True)
class Mismatch:
    """An input that eager mode takes, and on which the artifact differs or raises."""

    example: Example
    description: str
    """Such as `eager returns (2, 4, 18, 15) and the trace (2, 4, 12, 12)`."""
    error: Exception | None = None
    reinitialised: bool = False
    """Whether it may show only with woken weights, which makes it the worse witness."""


class Refusal(Exception):
    """The model runs in eager mode, but the exporter cannot export, save or load it."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("; ".join(fault.proof for fault in faults))
        self.faults = faults


class Unchecked(Exception):
    """Nothing can be said about the model. The message gives the reason and the cure."""
