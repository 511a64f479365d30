"""What an exporter must do, so that all of them share inputs, probing and comparison."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence

from tslint.core.finding import Finding
from tslint.core.rule import Target
from tslint.dynamic.artifact import Artifact, Mismatch
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.results import Clearance, Fault
from tslint.dynamic.subject import Example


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
    def export(self, bench: Bench) -> Artifact:
        """Export a fresh model, save it and load it. Raises `Refusal` or `Unchecked`."""

    @abstractmethod
    def explain(
        self, bench: Bench, artifact: Artifact, mismatches: Sequence[Mismatch]
    ) -> Iterable[Fault]:
        """Name the lines behind the mismatches, which come smallest first.

        Where it gives only notes, those inputs count as outside the artifact's range. Where it
        gives nothing, the mismatch is reported at the model's entry point.
        """

    def further_inputs(self, bench: Bench, artifact: Artifact) -> Iterable[Example]:
        """Inputs that this artifact suggests, beyond `bench.probes`."""
        return ()

    def further_faults(
        self, bench: Bench, artifact: Artifact, matches: Sequence[Example]
    ) -> Iterable[Fault]:
        """Faults on inputs that this artifact gets right, such as those of a second export."""
        return ()

    def clear(
        self,
        bench: Bench,
        artifact: Artifact,
        matches: Sequence[Example],
        suspects: Sequence[Finding],
    ) -> Iterable[Clearance]:
        """The suspects that the run refutes, given the inputs on which the artifact is right."""
        return ()


ArtifactHook = Callable[[Bench, Artifact], Iterable[Fault]]
"""Gets each saved artifact after its comparison. It may add remarks, and raise `Unchecked`."""
