"""The comparisons of sizes that go one way throughout the declared ranges."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.records.example import Example
from tslint.dynamic.tracing.flips import is_within_reach
from tslint.dynamic.tracing.recording import Escape, EscapeRoute, Recording
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure
from tslint.locate import statement_key

_MOST_SAMPLES = 6
_WRAPPING = frozenset({"remainder", "mod", "rmod", "fmod"})


def steady_comparisons(bench: Bench, tried: Sequence[Example]) -> dict[tuple[Path, int], int]:
    """For each statement in which no comparison turns within the ranges, how many it makes."""
    is_bounded = any(dim.min is not None or dim.max is not None for dim in bench.dims)
    if not (is_bounded and tried) or bench.writes_state or tracer_failure():
        return {}
    ranges = _Ranges(Tracer(bench), tried[:_MOST_SAMPLES])
    places = {route: statement_key(route.site.span) for route in ranges.first.escapes}
    turning = {place for route, place in places.items() if not ranges.is_steady(route)}
    sites = {route.site: place for route, place in places.items() if place not in turning}
    return Counter(sites.values())


class _Ranges:
    """Bounds each side of a comparison by its values at the ends, as sizes grow with the input."""

    def __init__(self, tracer: Tracer, samples: Sequence[Example]) -> None:
        self._tracer, self._samples = tracer, samples
        self._recordings: dict[frozenset[tuple[str, int]], Recording | None] = {}
        self.first = tracer.record(tracer.bench.example)

    def is_steady(self, route: EscapeRoute) -> bool:
        own = self.first.escapes[route]
        if route.kind != "branch" or not route.steers(own[0]) or self.first.error:
            return False
        if any(each.sizes is None or each.compared is None for each in own):
            return False
        moved = {dim: self._elsewhere(route, dim) for dim in self._tracer.bench.dims}
        dims = [dim for dim, found in moved.items() if _sizes(found) != _sizes(own)]
        bottom = self._escapes(route, {d: 0 if d.min == 0 else d.nearest(1) for d in dims})
        tops = {dim: dim.nearest(dim.max) for dim in dims if dim.max is not None}
        top = self._escapes(route, tops) if len(tops) == len(dims) else None
        samples = (self._tracer.record(each).escapes.get(route, []) for each in self._samples)
        seen = [own, *(each for each in (*moved.values(), bottom, top) if each is not None)]
        seen += samples
        if not dims or None in moved.values() or any(len(each) != len(own) for each in seen):
            return False
        return all(
            self._never_turns([e[n] for e in seen], *(e[n] if e else None for e in (bottom, top)))
            for n in range(len(own))
        )

    def _never_turns(self, seen: Sequence[Escape], *ends: Escape | None) -> bool:
        bottom, top = (end and end.compared for end in ends)
        pairs = [each.compared for each in seen if each.compared]
        if len(pairs) < len(seen) or len({each.value for each in seen}) > 1:
            return False
        wraps = any(name.strip("_") in _WRAPPING for name in self.first.calls)
        spans = []
        for side in (0, 1):
            values = [pair[side] for pair in pairs]
            low, high = min(values), max(values)
            if low < high:
                is_size = all(n in (e.sizes or ()) for n, e in zip(values, seen, strict=True))
                low, high = bottom[side] if bottom else -math.inf, top[side] if top else math.inf
                if (wraps and not is_size) or not all(low <= n <= high for n in values):
                    return False
            spans.append((low, high))
        overlap = min(high for _, high in spans) - max(low for low, _ in spans)
        # Where the two sides can only just meet, they must have been seen to.
        return overlap < 0 or (overlap == 0 and len({left == right for left, right in pairs}) > 1)

    def _elsewhere(self, route: EscapeRoute, dim: Dim) -> list[Escape] | None:
        """The escapes at a size far enough from the example's to show through a stride."""
        sizes = (dim.max or 8 * dim.size, 2 * dim.size, dim.min or 1, dim.size // 2)
        plans = ({dim: n} for n in map(dim.nearest, sizes) if n != dim.size)
        return next((self._escapes(route, plan) for plan in plans if self._recorded(plan)), None)

    def _escapes(self, route: EscapeRoute, sizes: dict[Dim, int]) -> list[Escape] | None:
        recording = self._recorded(sizes)
        return recording.escapes.get(route, []) if recording else None

    def _recorded(self, sizes: dict[Dim, int]) -> Recording | None:
        key = frozenset((dim.name, size) for dim, size in sizes.items())
        if key not in self._recordings:
            self._recordings[key], bench = None, self._tracer.bench
            if is_within_reach(self._tracer, sizes):
                example = bench.planner.resized(sizes)
                if bench.accepts(example) and not self._tracer.record(example).error:
                    self._recordings[key] = self._tracer.record(example)
        return self._recordings[key]


def _sizes(escapes: Sequence[Escape] | None) -> list[object]:
    return [(each.sizes, each.compared) for each in escapes or ()]
