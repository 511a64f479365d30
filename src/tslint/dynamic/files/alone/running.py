"""Runs a file of any format at several sizes, and gives its verdict. Imports no torch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from tslint.catalogue.deploy import REJECTED_INPUT
from tslint.core.escaping import inert
from tslint.core.files import display_path
from tslint.core.finding import Finding, Span
from tslint.core.report import DimRange, Report, ValidRange
from tslint.core.settings import DimBounds, Settings
from tslint.core.targets import TARGETS
from tslint.dynamic.records.reporting import report_of
from tslint.dynamic.records.results import Checked, Examination, Fault, Outcome
from tslint.dynamic.records.specs import InputSpec, NamedSizes, dimension_names, parse_inputs

_ONLY_RAN = (
    "it runs, but a file alone has no eager model to compare with: its results were not checked; "
    "to check them, give `--artifact` this file and name its model"
)
_BY_DESIGN = (
    "many models refuse some sizes by design; `--artifact` compares the file with its model, "
    "and tells"
)


class NoInputError(Exception):
    """No input can be made up for the file. The message gives the reason."""


class LoneFile(ABC):
    """A file without its model. A subclass loads it, makes inputs, and knows its audit."""

    longest_axis = math.inf
    """The largest end of a declared range that is tried, unless twice the first size is."""
    simulated = False

    def __init__(self, path: Path, target: str, settings: Settings) -> None:
        self.path, self.target, self.settings = path, target, settings
        self.specs: Sequence[InputSpec] = parse_inputs(settings.inputs)
        self.taken: list[NamedSizes] = []
        """The sizes at which it ran, in order."""
        self._errors: dict[tuple[int, ...], str | None] = {}
        self._refused: dict[str, set[int]] = {}

    @abstractmethod
    def check(self) -> Checked:
        """Loads the file, and calls `start` and `vary`. May raise `NoInputError`."""

    @abstractmethod
    def attempt(self, sizes: NamedSizes) -> str | None:
        """Runs the file at these sizes. Gives the runtime's error, if there is one."""

    @abstractmethod
    def read(self, error: str) -> tuple[str, Span]:
        """The short form of a runtime's error, and the line to blame for it."""

    def cause(self, name: str) -> Finding | None:
        """What the audit found to tie this dimension to one size."""
        return None

    def recorded(self, name: str) -> Sequence[DimBounds]:
        """The ranges that the file says this dimension was exported for."""
        return ()

    def report(self) -> Report:
        try:
            checked = self.check()
        except NoInputError as error:
            checked = self.not_run(str(error))
        names = dimension_names(self.specs)
        if len(self.taken) == 1 and names and not self.settings.fixed_shapes:
            checked += Checked(unchecked="its axes never ran at a second size")
        outcome = Outcome(
            self.target,
            inputs=tuple(map(self.described, self.taken)),
            faults=checked.faults,
            remarks=checked.remarks,
            # A faulty file has the reason too, for the settings may yet rule its faults out.
            unchecked=checked.unchecked or (_ONLY_RAN if self.taken else "it did not run here"),
            only_ran=bool(self.taken) and not checked.unchecked,
            valid_for=ValidRange(tuple(map(self._range, names))) if self.taken else None,
        )
        device = "cpu" if TARGETS[self.target].own_kernels else self.settings.device
        examination = Examination(display_path(self.path), (outcome,), device, self.simulated)
        return report_of([examination], self.settings.seed)

    def not_run(self, why: str) -> Checked:
        cure = "describe its inputs with --input"
        if self.settings.inputs:
            cure = "give --input the dtypes and sizes that it was exported with"
        return Checked(unchecked=f"it loads, but was not run: {why}; {cure}")

    def start(self, guesses: Iterable[NamedSizes]) -> Checked | None:
        """Tries each guess until the file takes one. If it takes none, gives the reason."""
        refusals = []
        for sizes in guesses:
            if (error := self._try(sizes)) is None:
                return None
            refusals.append(f"given {self._listed(sizes)}, it raises: {self.read(error)[0]}")
        return self.not_run(refusals[0])

    def vary(self) -> Checked:
        """Moves each dimension in turn away from the first sizes that the file took."""
        names = dimension_names(self.specs) if self.settings.probes != 0 else ()
        faults = tuple(filter(None, map(self._vary, names)))
        remarks = (
            f"`{inert(name):.120}` was not tried at its end of {end}, as no model shows what that "
            "costs; name the model with `--model`, and this file with `--artifact`"
            for name in names
            if (end := self.bounds(name).max or 0) > self._longest(name)
        )
        return Checked(faults, tuple(remarks))

    def _longest(self, name: str) -> float:
        return max(2 * self.taken[0][name], self.longest_axis)

    def described(self, sizes: NamedSizes) -> tuple[str, ...]:
        shapes = ((spec.dtype, ",".join(map(str, spec.shape(sizes)))) for spec in self.specs)
        return tuple(f"{dtype}[{shape}]" for dtype, shape in shapes)

    def bounds(self, name: str) -> DimBounds:
        return self.settings.dims.get(name, DimBounds())

    def _vary(self, name: str) -> Fault | None:
        start, bounds = self.taken[0], self.bounds(name)
        size = start[name]
        # Doubled first, as an odd or a small size is the likeliest to be refused by design.
        wanted = (size * 2, size // 2, size + (bounds.step or 1), bounds.min, bounds.max)
        others = dict.fromkeys(bounds.nearest(each, size) for each in wanted if each)
        others |= {0: None} if bounds.min == 0 else {}
        tried = [{**start, name: other} for other in others if size != other <= self._longest(name)]
        failures = [(sizes, error) for sizes in tried if (error := self._try(sizes))]
        if not failures:
            return None
        self._refused[name] = {sizes[name] for sizes, _ in failures}
        is_stuck = len(failures) == len(tried) and not self._varies_with_others(name)
        sizes, error = failures[0]
        said, span = self.read(error)
        proof = f"it takes {self._listed(start)}; given {self._listed(sizes)}, it fails: {said}"
        if cause := self.cause(name):
            return Fault.confirming(cause, proof, self.described(sizes))
        file = self.path.name
        count = f"{len(failures)} of the {len(tried) + 1} sizes"
        message = f"{file} fails at {count} tried for `{inert(name):.120}`"
        fault = Fault(
            REJECTED_INPUT.code,
            span,
            message,
            proof,
            self.described(sizes),
            subject=f"{file} {name}",
        )
        is_promised = name in self.settings.dims or (self.settings.inputs and sizes is tried[0])
        return (
            fault if is_stuck or is_promised else replace(fault, severity="note", help=_BY_DESIGN)
        )

    def _varies_with_others(self, name: str) -> bool:
        """Whether the dimension varies along with another: they may have to be equal."""
        start = self.taken[0]
        pairs = ({name, other} for other in start if other != name)
        return any(
            self._try({each: size + start[name] * (each in pair) for each, size in start.items()})
            is None
            for pair in (*pairs, set(start))
        )

    def _try(self, sizes: NamedSizes) -> str | None:
        key = tuple(sizes.values())
        if key not in self._errors:
            self._errors[key] = self.attempt(sizes)
            self.taken += [sizes] * (self._errors[key] is None)
        return self._errors[key]

    def _listed(self, sizes: NamedSizes) -> str:
        return ", ".join(self.described(sizes))

    def _range(self, name: str) -> DimRange:
        """The sizes that it took around the first, within those that it was exported for."""
        first, bounds, own = self.taken[0][name], self.bounds(name), self.recorded(name)
        taken = {sizes[name] for sizes in self.taken}
        refused = self._refused.get(name, set()) - taken
        step = bounds.step or (math.gcd(*taken) if len(taken) > 1 and refused else 1)
        refused = {size for size in refused if (size - first) % step == 0}
        lows = (*(size + 1 for size in refused if size < first), *(each.min or 0 for each in own))
        floor = max(lows, default=0)
        ends = [each.max for each in (bounds, *own) if each.max is not None]
        if bounds.max is not None and max(taken) < bounds.nearest(bounds.max, first):
            ends.append(max(taken))
        if above := min((size for size in refused if size > first), default=None):
            ends.append(max(size for size in taken if size < above))
        high = min(ends, default=None)
        run = [size for size in taken if floor <= size <= (high or size)] or [high or floor]
        return DimRange(name, min(run), high, step, max(run))
