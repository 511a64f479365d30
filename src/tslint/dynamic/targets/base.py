"""What an exporter must do, so that all of them share inputs, probing and comparison."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import filterfalse
from pathlib import Path
from typing import Any, Generic, TypeVar

from tslint.catalogue import RULES
from tslint.core.finding import Finding
from tslint.core.targets import TARGETS, Capture, Target
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import (
    Artifact,
    Diagnosis,
    Explanation,
    Exported,
    Mismatch,
    Unchecked,
)
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Fault
from tslint.locate import statement_key

_Exported = TypeVar("_Exported", bound=Exported)


class Exporter(ABC, Generic[_Exported]):
    """Makes one target's file, and finds the lines behind its faults.

    After `export`, the stages are called in the order in which they stand here. They may add
    remarks to the export; all else that one hands to the next is in its arguments.
    """

    runtime: type[Artifact]

    def __init__(self, target: Target) -> None:
        self.target = target

    @property
    def capture(self) -> Capture:
        return self.target.capture

    def unavailable(self) -> str | None:
        """Why this exporter cannot run or be trusted here, and what to install."""
        return None

    def preload(self) -> None:
        """Imports and builds, before the fork, what the exporter needs on first use. May raise."""
        self.unavailable()

    def call_for(self, bench: Bench, example: Example) -> Example:
        """The arguments that the file takes: by default the tensors alone, in a row."""
        return Example(bench.arguments(example))

    def artifact(self, bench: Bench, path: Path, runtime: type[Artifact] | None = None) -> Artifact:
        """A file of this target's, not yet loaded. It is closed when the target is done."""
        artifact = (runtime or self.runtime)(self.target, path, partial(self.call_for, bench))
        bench.defer(artifact.close)
        return artifact

    @abstractmethod
    def export(self, bench: Bench) -> _Exported:
        """Export a fresh model, save it and load it. Raises `Refusal` or `Unchecked`."""

    def further_inputs(self, bench: Bench, exported: _Exported) -> Iterable[Example]:
        """Inputs that this export suggests, beyond `bench.probes`."""
        return ()

    @abstractmethod
    def explain(
        self,
        bench: Bench,
        exported: _Exported,
        mismatches: Sequence[Mismatch],
        *,
        is_explained: bool,
    ) -> Explanation:
        """Name the lines behind the mismatches, which come smallest first.

        Where it gives only notes, those inputs count as outside the artifact's range. Where it
        gives nothing, the mismatch is reported at the model's entry point. `is_explained` says
        that a known fault accounts for mismatches, so that a costly search is needless.
        """

    def further_faults(
        self, bench: Bench, exported: _Exported, diagnosis: Diagnosis
    ) -> Iterable[Fault]:
        """Faults on inputs that this artifact gets right, such as those of a second export."""
        return ()

    def clear(
        self,
        bench: Bench,
        exported: _Exported,
        diagnosis: Diagnosis,
        suspects: Sequence[Finding],
    ) -> Iterable[Clearance]:
        """The static findings that the run refutes."""
        return ()

    def refusals(self, suspects: Sequence[Finding]) -> list[Finding]:
        """The static findings which say that this target's capture refuses the model."""
        return [each for each in suspects if self.target.capture in RULES[each.code].refused_by]


def one_per_statement(faults: Sequence[Fault]) -> list[Fault]:
    """The first of the faults in each statement."""
    return list({statement_key(fault.span): fault for fault in reversed(faults)}.values())


def exporter_for(name: str, capture: Capture | None = None) -> Exporter[Any]:
    """A target's exporter, by default for its usual capture. Raises `Unchecked` without it."""
    target = TARGETS[name]
    module = dict(target.other_captures).get(capture or target.capture, target.exporter)
    for package in filterfalse(find_spec, target.packages):
        raise Unchecked(f"`{package}` is missing", f"run `pip install {' '.join(target.packages)}`")
    exporter: Exporter[Any] = import_module(module).EXPORTER(target)
    return exporter


ExportHook = Callable[[Bench, Exported], Iterable[Fault]]
"""Gets each saved export after its comparison. It may add remarks, and raise `Unchecked`."""
