"""Holds the sizes that a file fixes or bounds against those that are declared to vary."""

from collections.abc import Iterator
from dataclasses import dataclass

from tslint.catalogue.export_call import SIZE_ONE_EXAMPLE
from tslint.catalogue.shipped import FIXED_AXIS
from tslint.core.report import DimRange, ValidRange
from tslint.core.settings import DimBounds
from tslint.core.targets import TARGETS
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files.binding import Binding
from tslint.dynamic.files.varying import file_axes
from tslint.dynamic.probes.dims import Axis, Dim
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime import inputs


@dataclass(frozen=True)
class Restriction:
    """The sizes that the file takes on one axis."""

    axis: Axis
    port: str
    bounds: DimBounds

    @property
    def is_fixed(self) -> bool:
        return self.bounds.min is not None and self.bounds.min == self.bounds.max

    def excludes(self, example: Example) -> bool:
        return not self.bounds.allows(self.size_in(example))

    def size_in(self, example: Example) -> int:
        return inputs.shapes(example)[self.axis[0]][self.axis[1]]

    def __str__(self) -> str:
        bounds = self.bounds
        parts = {"from": bounds.min, "up to": bounds.max, "in steps of": bounds.step}
        sizes = " ".join(f"{word} {size}" for word, size in parts.items() if size)
        what = f"only the size {bounds.min}" if self.is_fixed else f"only sizes {sizes}"
        return f"{what} on axis {self.axis[1]} of `{self.port}`"


def restrictions(file: ShippedFile, binding: Binding) -> list[Restriction]:
    if file.interface is None:
        return []
    pairs = zip(file.interface.inputs, binding, strict=True)
    ports = {argument.index: port.name for port, argument in pairs}
    found = []
    for axis, size in file_axes(file.interface, binding).items():
        limits = file.interface.limits.get(str(size), DimBounds())
        bounds = DimBounds(size, size) if isinstance(size, int) else limits
        if bounds != DimBounds():
            found.append(Restriction(axis, ports[axis[0]], bounds))
    return found


def dim_of(bench: Bench, restriction: Restriction) -> Dim | None:
    return next((dim for dim in bench.dims if restriction.axis in dim.axes), None)


def bounded_dims(bench: Bench, found: list[Restriction]) -> dict[Dim, DimBounds]:
    """The dimensions that are the very size of a restricted axis."""
    axes = {axis: dim for dim in bench.dims for axis, formula in dim.terms if formula.is_name}
    return {axes[each.axis]: each.bounds for each in found if each.axis in axes}


def valid_range(bench: Bench, found: list[Restriction]) -> ValidRange:
    dims = bounded_dims(bench, found).items()
    return ValidRange(tuple(DimRange(d.label, b.min or 1, b.max, b.step or 1) for d, b in dims))


def is_size_one(bench: Bench, file: ShippedFile, restriction: Restriction) -> bool:
    """Whether `torch.export` fixed the axis for the sole reason that the example had 1 there."""
    is_program = TARGETS[file.target].capture == "export"
    is_one = restriction.is_fixed and restriction.bounds.min == 1 and not file.is_rewritten
    return is_one and is_program and file.call is not None and bool(dim_of(bench, restriction))


def axis_fault(
    bench: Bench, file: ShippedFile, restriction: Restriction, witness: Mismatch | None
) -> Fault:
    dim = dim_of(bench, restriction)
    proof = witness.description if witness else f"{file.shown} says so itself"
    given = inputs.describe(witness.example) if witness else ()
    span = file.span if file.is_rewritten else file.call or file.span
    takes = f"{file.shown} takes {restriction}"
    if is_size_one(bench, file, restriction):
        message = f"the example has size 1 on a dynamic axis, so {takes}"
        return Fault(SIZE_ONE_EXAMPLE.code, span, message, proof, given)
    if dim is None:
        message = f"{takes}, and the input has {restriction.size_in(bench.example)}"
        advice = "give an input of that size, or export again with the axis dynamic"
        return Fault(FIXED_AXIS.code, span, message, proof, given, help=advice)
    if _is_own_choice(bench, dim, restriction):
        advice = "to serve other sizes, export again with a wider range"
        return Fault(FIXED_AXIS.code, span, takes, proof, given, severity="note", help=advice)
    message = f"`{dim.label}` is declared to vary, but {takes}"
    return Fault(FIXED_AXIS.code, span, message, proof, given)


def _is_own_choice(bench: Bench, dim: Dim, restriction: Restriction) -> bool:
    """Whether the file's range holds every size that the user asked for."""
    taken = restriction.bounds
    too_high = dim.max is not None and taken.max is not None and dim.max > taken.max
    too_low = dim.min is not None and dim.min < (taken.min or 0)
    # tslint chose the sizes of an example that it drew.
    given = () if bench.subject.drawn else bench.planner.examples
    return not (
        restriction.is_fixed or too_high or too_low or any(map(restriction.excludes, given))
    )


def fixed_though_declared(bench: Bench, found: list[Restriction]) -> Iterator[Restriction]:
    declared = {axis for dim in bench.dims if dim.declared for axis in dim.axes}
    return (each for each in found if each.is_fixed and each.axis in declared)
