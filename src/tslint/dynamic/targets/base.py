"""What an exporter must do, so that all of them share inputs, probing and comparison."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tslint.core.finding import Finding
from tslint.core.rule import Target
from tslint.dynamic.results import Clearance, Fault
from tslint.dynamic.subject import Example

if TYPE_CHECKING:
    from tslint.dynamic.probing.bench import Bench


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
    woken: bool = False
    """Whether it may show only with woken weights, which makes it the worse witness."""


class Refusal(Exception):
    """The model runs in eager mode, but the exporter cannot export, save or load it."""

    def __init__(self, *faults: Fault) -> None:
        super().__init__("; ".join(fault.proof for fault in faults))
        self.faults = faults


class Unchecked(Exception):
    """Nothing can be said about the model. The message gives the reason and the cure."""


class Exporter(ABC):
    target: Target
    noun: str
    """What messages call the artifact, such as `the trace`."""
    oldest_torch = "2.9.1"
    """The oldest release on which this target passes its tests."""

    def unavailable(self) -> str | None:
        """Why this exporter cannot run here, and what to install."""
        return None

    @abstractmethod
    def export(self, bench: "Bench") -> Artifact:
        """Export a fresh model, save it and load it. Raises `Refusal` or `Unchecked`."""

    @abstractmethod
    def explain(
        self, bench: "Bench", artifact: Artifact, mismatches: Sequence[Mismatch]
    ) -> Iterable[Fault]:
        """Name the lines behind the mismatches, which come smallest first.

        Where it gives only notes, those inputs count as outside the artifact's range. Where it
        gives nothing, the mismatch is reported at the model's entry point.
        """

    def further_inputs(self, bench: "Bench", artifact: Artifact) -> Iterable[Example]:
        """Inputs that this artifact suggests, beyond `bench.probes`."""
        return ()

    def further_faults(
        self, bench: "Bench", artifact: Artifact, matches: Sequence[Example]
    ) -> Iterable[Fault]:
        """Faults on inputs that this artifact gets right, such as those of a second export."""
        return ()

    def clear(
        self,
        bench: "Bench",
        artifact: Artifact,
        matches: Sequence[Example],
        suspects: Sequence[Finding],
    ) -> Iterable[Clearance]:
        """The suspects that the run refutes, given the inputs on which the artifact is right."""
        return ()


ArtifactHook = Callable[["Bench", Artifact], Iterable[Fault]]
"""Gets each saved artifact after its comparison. It may add remarks, and raise `Unchecked`."""
