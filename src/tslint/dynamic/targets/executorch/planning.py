"""Chooses the upper bounds that ExecuTorch plans its memory for, and the kernels that it runs."""

import math
from collections.abc import Mapping

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.program import capture
from tslint.dynamic.targets.program.capture import GuardedExport

_LEAST_BOUND = 3
"""The lowest upper bound: torch takes sizes to be 2 or more, and would fix one at most 2."""
_LONG_AXIS = 1024
"""The longest axis that is bounded by choice. Attention's memory is planned for its square."""
_MOST_GROWTH = 4.5
_MOST_PORTABLE_WORK = 5e9
"""The multiplications, over all inputs, that the slow portable kernels may be given."""


def upper_bounds(bench: Bench, exported: GuardedExport) -> dict[str, int]:
    """Each dimension's upper bound: the declared one, or the largest affordable probe's size."""
    given = [exported.example, *filter(bench.accepts, bench.planner.examples)]
    given += capture.breaking_inputs(bench, exported) if bench.planner.budget else ()
    bounds = {
        dim.name: max(dim.max or _LEAST_BOUND, *(bench.sizes(each)[dim.name] for each in given))
        for dim in bench.dims
    }
    chosen = [dim for dim in bench.dims if dim.max is None]
    for sizes in map(bench.sizes, sorted(bench.probes, key=inputs.elements)):
        grown = {dim: sizes[dim.name] for dim in chosen if sizes[dim.name] > bounds[dim.name]}
        is_short = all(n <= max(_LONG_AXIS, _MOST_GROWTH * dim.size) for dim, n in grown.items())
        corner = {dim: bounds[dim.name] for dim in chosen} | grown
        if is_short and bench.planner.affordable(corner, aimed=True):
            bounds |= {dim.name: size for dim, size in grown.items()}
    return bounds


def needs_delegate(bench: Bench, bounds: Mapping[str, int]) -> bool:
    """Whether the portable kernels would take minutes over the probes."""
    tried = (each for each in bench.probes if bench.fits(each, bounds))
    growth = math.fsum(map(inputs.elements, tried)) / max(inputs.elements(bench.example), 1)
    return bench.planner.forecast.of_example.work * growth > _MOST_PORTABLE_WORK
