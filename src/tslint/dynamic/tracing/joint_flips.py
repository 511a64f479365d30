"""Tests that turn only when several sizes change, as `h > 256 and w > 256` or `h * w == 1369`."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

from tslint.dynamic.probes.dims import Dim, DimSizes
from tslint.dynamic.records.example import Example
from tslint.dynamic.tracing.recording import Escape, EscapeRoute
from tslint.dynamic.tracing.tracer import Tracer

Test = tuple[EscapeRoute, int]
"""A comparison, and which of its runs in a call this is."""
Point = tuple[int, tuple[float, float]]
"""A size, and the two sides of a comparison at that size."""

_MOST_RECORDINGS = 14
_MOST_STEPS = 4
_MOST_TURNS = 4


@dataclass
class JointSearch:
    """Moves the sides together, and goes on from each input that brings a new test to light."""

    tracer: Tracer
    affordable: Callable[[DimSizes], bool]
    _seen: dict[Example, dict[Test, Escape]] = field(default_factory=dict)
    _outcomes: dict[Test, set[object]] = field(default_factory=dict)
    _starts: list[tuple[DimSizes, list[Test]]] = field(default_factory=list)

    def inputs(self) -> Iterator[Example]:
        dims = self.tracer.bench.dims
        if len(dims) < 2:
            return
        sides = tuple(dim for dim in dims if not dim.is_batch)
        directions = dict.fromkeys(filter(None, (sides, *((dim,) for dim in dims))))
        self._tests({dim: dim.size for dim in dims})
        while self._starts:
            start, tests = self._starts.pop(0)
            for direction in directions:
                for test in tests:
                    yield from self._turned(test, start, direction)

    def _turned(self, test: Test, start: DimSizes, dims: Sequence[Dim]) -> Iterator[Example]:
        def plan(size: float) -> DimSizes:
            return {**start, **{dim: dim.nearest(size) for dim in dims}}

        points: list[Point] = []
        size: int | None = max(start[dim] for dim in dims)
        for _ in range(2 + _MOST_STEPS):
            if size is None or len(self._outcomes[test]) > 1:
                return
            known = sum(map(len, self._outcomes.values()))
            escape = self._tests(plan(size)).get(test)
            if sum(map(len, self._outcomes.values())) > known:
                yield self.tracer.bench.planner.resized(plan(size))
            if escape is None or escape.compared is None:
                return
            points.append((plan(size)[dims[0]], escape.compared))
            size = _next_size(points, dims[0])

    def _tests(self, sizes: DimSizes) -> dict[Test, Escape]:
        bench = self.tracer.bench
        if len(self._seen) >= _MOST_RECORDINGS or not self.affordable(sizes):
            return {}
        is_first = all(size == dim.size for dim, size in sizes.items())
        example = bench.example if is_first else bench.planner.resized(sizes)
        if example not in self._seen:
            is_valid = all(dim.is_served(n) for dim, n in sizes.items()) and bench.accepts(example)
            escapes = self.tracer.record(example).escapes if is_valid else {}
            tests = self._seen[example] = {
                (route, turn): escape
                for route, found in escapes.items()
                for turn, escape in enumerate(found[:_MOST_TURNS])
                if escape.compared and escape.sizes is not None and route.steers(escape)
            }
            if new := [test for test in tests if test not in self._outcomes]:
                self._starts.append((sizes, new))
            for test, escape in tests.items():
                self._outcomes.setdefault(test, set()).add(escape.value)
        return self._seen[example]


def _next_size(points: Sequence[Point], dim: Dim) -> int | None:
    """Where the two sides should meet, or a step past that if it was tried."""
    size = points[-1][0]
    if len(points) == 1:
        return 2 * size
    root = _root(points[-2], points[-1])
    if root is None or not 0 < root < 2**24:
        return None
    onward = math.copysign(dim.step, root - points[0][0])
    tried = {size for size, _ in points}
    return next((n for n in map(dim.nearest, (root, root + onward)) if n not in tried), None)


def _root(one: Point, other: Point) -> float | None:
    (size, (left, right)), (other_size, (other_left, other_right)) = one, other
    change = (other_left - other_right) - (left - right)
    if not change or size == other_size:
        return None
    if left == other_left:
        left, right, other_left, other_right = right, left, other_right, other_left
    if right == other_right and min(left, other_left, right, size) > 0:
        # An area or a number of patches grows with a power of the side.
        power = math.log(other_left / left) / math.log(other_size / size)
        if power > 1:
            return float(other_size * (right / other_left) ** (1 / power))
    gap = other_left - other_right
    return other_size - gap * (other_size - size) / (gap - (left - right))
