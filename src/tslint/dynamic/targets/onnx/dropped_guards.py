"""ONNX keeps no guard, so an input past one runs, and may be wrong only well beyond it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.subject import Example
from tslint.dynamic.targets.program.capture import GuardedExport
from tslint.dynamic.tracing.flips import is_within_reach
from tslint.dynamic.tracing.tracer import Tracer

if TYPE_CHECKING:
    from tslint.dynamic.targets.program.guards import Guard, Sizes


def far_inputs(tracer: Tracer, exported: GuardedExport) -> Iterator[Example]:
    bench = tracer.bench
    start = bench.sizes(exported.example)
    for guard in (guard for guard in exported.guards if guard.steers and not guard.specialises):
        nearest = next(guard.breaking_sizes(start), start)
        size = max((n for name, n in nearest.items() if n > start[name]), default=0)
        plans = list(_plans(bench, guard, start, size)) if size else []
        affordable = [plan for plan in plans if _is_affordable(tracer, start, plan)]
        yield from map(bench.resized, affordable)
        if plans and not affordable:
            tracer.unreached.add(size)


def _plans(bench: Bench, guard: "Guard", start: "Sizes", size: int) -> Iterator["Sizes"]:
    """The other sides grow along once, for the second half of `h > 256 and w > 256`."""
    own = [dim for dim in bench.dims if dim.name in guard.dims]
    sides = [dim for dim in bench.dims if dim in own or dim.is_spatial]
    for dims, factor in ((own, 1), (own, 4), (own, 1.25), (sides, 1.25)):
        plan = {**start, **{dim.name: dim.nearest(factor * size) for dim in dims}}
        if guard.fails(plan):
            yield plan


def _is_affordable(tracer: Tracer, start: "Sizes", plan: "Sizes") -> bool:
    grown = (dim for dim in tracer.bench.dims if plan[dim.name] != start[dim.name])
    return is_within_reach(tracer, {dim: plan[dim.name] for dim in grown})
