"""The comparisons of sizes that go one way throughout the declared ranges."""

import ast
import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from tslint import locate
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.tracing.flips import is_within_reach
from tslint.dynamic.tracing.recording import Escape, EscapeRoute, Recording
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure
from tslint.internals.dispatch import DispatchMode, name_of

Sizes = dict[Dim, int]

_MOST_SAMPLES = 6
_WRAPPING = frozenset({"remainder", "mod", "rmod", "fmod"})


class _ValueReads(DispatchMode):
    has_seen_one = False

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tags = {torch.Tag.dynamic_output_shape, torch.Tag.data_dependent_output}
        if name_of(operator) == "index":
            self.has_seen_one |= any(each.element_size() == 1 for each in operands(args[1]))
        else:
            self.has_seen_one |= operator.namespace != "aten" or not tags.isdisjoint(operator.tags)
        return operator(*args, **kwargs)


class BoundedTests:
    """Bounds each side of a comparison by its values at the ends, as sizes grow with the input."""

    def __init__(self, bench: Bench, tried: Sequence[Example]) -> None:
        self._bench, self._tracer, self._samples = bench, Tracer(bench), tried[:_MOST_SAMPLES]
        self._recordings: dict[frozenset[tuple[str, int]], Recording | None] = {}
        self._counts: dict[tuple[Path, int], int] = {}

    def steady(self, statement: tuple[Path, int]) -> int:
        """How many comparisons a statement makes, if none of them turns within the ranges."""
        if statement not in self._counts:
            self._counts[statement] = self._count(statement)
        return self._counts[statement]

    def _count(self, statement: tuple[Path, int]) -> int:
        bench = self._bench
        if not (bench.subject.is_declared or bench.subject.bounds) or not self._samples:
            return 0
        if bench.writes_state or tracer_failure() or self._first.error or self._reads_values:
            return 0
        here = (r for r in self._first.escapes if locate.statement_key(r.site.span) == statement)
        routes = [route for route in here if not _picks_an_operand(route)]
        if not all(map(self._is_steady, routes)):
            return 0
        return len({route.site for route in routes if route.kind == "branch"})

    @property
    def _first(self) -> Recording:
        return self._tracer.record(self._bench.example)

    @cached_property
    def _reads_values(self) -> bool:
        """Whether some size may follow a tensor's values, which no range bounds."""
        watch = _ValueReads()
        return self._bench.rerun(self._bench.example, watch) is None or watch.has_seen_one

    def _is_steady(self, route: EscapeRoute) -> bool:
        own, dims = self._first.escapes[route], self._bench.dims
        if any(each.sizes is None for each in own):
            return False
        samples = [self._tracer.record(each).escapes.get(route, []) for each in self._samples]
        if any(_values(each) != _values(own) for each in samples):
            return False
        far = {dim: self._elsewhere(dim) for dim in dims}
        moved = {dim: self._escapes(route, {dim: size}) for dim, size in far.items()}
        # `min(h, w)` moves only when both do.
        doubled = {dim: dim.nearest(2 * dim.size) for dim in dims}
        together = self._escapes(route, far) or self._escapes(route, doubled)
        if any(far[dim] == dim.size for dim in dims) or not all((together, *moved.values())):
            return False
        seen = [own, *samples, *filter(None, (together, *moved.values()))]
        if all(_sources(each) == _sources(own) for each in seen):
            # After a long stride, an axis stays at 1 for every size that was tried.
            return self._bench.subject.is_declared and not any(
                1 in (each.sizes or ()) for each in own
            )
        moving = [dim for dim in dims if _sources(moved[dim] or []) != _sources(own)]
        bounded = [dim for dim in dims if dim in moving or dim.max is not None]
        return any(self._stays(route, seen, each) for each in (moving, bounded) if each)

    def _stays(self, route: EscapeRoute, seen: list[list[Escape]], dims: Sequence[Dim]) -> bool:
        """Whether the outcome is the same wherever these dimensions are within their ranges."""
        bottom = self._escapes(route, {dim: 0 if dim.min == 0 else dim.nearest(1) for dim in dims})
        tops = {dim: dim.nearest(dim.max) for dim in dims if dim.max is not None}
        top = self._escapes(route, tops) if len(tops) == len(dims) else None
        seen = [*seen, *(each for each in (bottom, top) if each is not None)]
        return all(_values(each) == _values(seen[0]) for each in seen) and all(
            self._never_meets([e[n] for e in seen], *(e[n] if e else None for e in (bottom, top)))
            for n in range(len(seen[0]))
        )

    def _never_meets(self, seen: Sequence[Escape], *ends: Escape | None) -> bool:
        bottom, top = (end and end.compared for end in ends)
        pairs = [each.compared for each in seen if each.compared]
        if len(pairs) < len(seen):
            return False
        wraps = any(name.strip("_") in _WRAPPING for name in self._first.calls)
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

    def _elsewhere(self, dim: Dim) -> int:
        """A size far enough from the example's to show through a stride, or else the example's."""
        sizes = (dim.max or 8 * dim.size, 2 * dim.size, dim.min or 1, dim.size // 2)
        others = (size for size in map(dim.nearest, sizes) if size != dim.size)
        return next((size for size in others if self._recorded({dim: size})), dim.size)

    def _escapes(self, route: EscapeRoute, sizes: Sizes) -> list[Escape] | None:
        recording = self._recorded(sizes)
        return recording.escapes.get(route, []) if recording else None

    def _recorded(self, sizes: Sizes) -> Recording | None:
        key = frozenset((dim.name, size) for dim, size in sizes.items())
        if key not in self._recordings:
            self._recordings[key] = None
            if is_within_reach(self._tracer, sizes):
                example = self._bench.planner.resized(sizes)
                if self._bench.accepts(example) and not self._tracer.record(example).error:
                    self._recordings[key] = self._tracer.record(example)
        return self._recordings[key]


def _picks_an_operand(route: EscapeRoute) -> bool:
    """Whether it is the `max` in `max(h, w) > 1024`, which may turn while the test does not."""
    statement, nodes = locate.statement_at(route.site.span), route.site.nodes
    if statement is None or list(map(locate.called_name, nodes)) not in (["min"], ["max"]):
        return False
    tests = (node for node in ast.walk(statement) if isinstance(node, ast.Compare))
    return any(nodes[0] in ast.walk(test) for test in tests)


def _values(escapes: Sequence[Escape]) -> list[str]:
    return [repr(each.value) for each in escapes]


def _sources(escapes: Sequence[Escape]) -> list[object]:
    return [(repr(each.value), each.sizes, each.compared) for each in escapes]
