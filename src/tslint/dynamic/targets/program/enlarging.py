"""Finds an example in which no size is 1, as `torch.export` would fix such a size."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.specs import NamedSizes
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.program.capture import within_bounds
from tslint.dynamic.targets.program.guards import Guard

_MOST_ENLARGEMENTS = 5


def captured(
    bench: Bench,
    capture: Callable[[Example], tuple[Any, list[Guard]]],
    dims: Sequence[Dim] | None = None,
) -> tuple[Example, Any, list[Guard]]:
    """The example that is large enough, with its program and guards. Only `dims` may grow."""
    dims = bench.dims if dims is None or bench.workarounds.example else dims
    example = bench.workarounds.example or without_ones(bench, dims)
    program, guards = capture(example)
    for _ in range(_MOST_ENLARGEMENTS):
        if (larger := enlarged(bench, example, guards, dims)) is None:
            break
        example = larger
        program, guards = capture(example)
    return example, program, guards


def remarks(
    bench: Bench,
    example: Example,
    reason: str = "torch.export fixes every size that is 1 in its example",
) -> list[str]:
    given = ", ".join(inputs.describe(example))
    is_chosen = example in (bench.example, bench.workarounds.example)
    return [] if is_chosen else [f"exported with {given}, as {reason}"]


def chosen_dims(bench: Bench) -> list[Dim]:
    """The dimensions whose size in the example is tslint's choice, and not the user's."""
    subject = bench.subject
    return [dim for dim in bench.dims if subject.guessed or dim.name in subject.open_sizes]


def without_ones(bench: Bench, dims: Sequence[Dim]) -> Example:
    """The first example, with each varying size of 0 or 1 raised."""
    sizes = bench.sizes(bench.example)
    small = small_dims(dims, bench.example)
    if not small:
        return bench.example
    raised = (
        sizes | {dim.name: dim.nearest(max(sizes[dim.name], 1) * n) for dim in small}
        for n in (2, 3, 4)
    )
    large = (each for each in raised if not small_dims(dims, bench.resized(each)))
    if example := _first_accepted(bench, large):
        return example
    return next((probe for probe in bench.probes if not small_dims(dims, probe)), bench.example)


def small_dims(dims: Sequence[Dim], example: Example) -> list[Dim]:
    shapes = inputs.shapes(example)
    return [dim for dim in dims if any(shapes[t][axis] < 2 for t, axis in dim.axes)]


def enlarged(
    bench: Bench, example: Example, guards: Sequence[Guard], dims: Sequence[Dim]
) -> Example | None:
    """A larger example, where some size inside the model came out as 1."""
    tripped = [guard for guard in guards if guard.requires_one]
    # Where a size is fixed outright, as by a pooling kernel, no example is large enough.
    if not tripped or any(guard.specialises and not guard.requires_one for guard in guards):
        return None
    sizes = bench.sizes(example)
    dims = [dim for dim in dims if any(dim.name in guard.dims for guard in tripped)]
    scaled = (
        sizes | {d.name: d.nearest(sizes[d.name] * n) for d in dims} for n in (2, 3, 4, 8, 16)
    )
    return _first_accepted(bench, (s for s in scaled if all(guard.fails(s) for guard in tripped)))


def _first_accepted(bench: Bench, candidates: Iterable[NamedSizes]) -> Example | None:
    allowed = (sizes for sizes in candidates if within_bounds(bench, sizes))
    return next(filter(bench.accepts, map(bench.resized, allowed)), None)
