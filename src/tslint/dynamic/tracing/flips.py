"""Inputs that should turn the recorded comparisons the other way."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice

from tslint.dynamic.judging import judge
from tslint.dynamic.probes import values
from tslint.dynamic.probes.dims import Dim, DimSizes
from tslint.dynamic.records.artifact import Artifact, Exported
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.inputs import tensors_of
from tslint.dynamic.tracing import influence
from tslint.dynamic.tracing.joint_flips import JointSearch
from tslint.dynamic.tracing.recording import Escape, EscapeRoute, Recording
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure

Escapes = Mapping[EscapeRoute, list[Escape]]

_MOST_NUMBERS = 4
_MOST_RECORDINGS = 12
_AIMED = 4
_FINITENESS = frozenset({"isnan", "isinf", "isfinite", "isposinf", "isneginf"})


def note_unreached(tracer: Tracer, exported: Exported) -> None:
    """Adds a remark if a size at which a test should turn was too large to try."""
    if tracer.unreached:
        exported.remarks.append(
            f"a test in the model may turn at a size of {min(tracer.unreached)}, which was too "
            "large to try; if you serve such sizes, give an example of one"
        )


def flipping_inputs(tracer: Tracer, exported: Exported) -> Iterator[Example]:
    """Inputs aimed at each test that a trace of the model records. They serve any export."""
    exported.unproven = tracer_failure()
    if not exported.unproven:
        yield from inputs_at_tests(tracer, exported.artifact)
    note_unreached(tracer, exported)


def inputs_at_tests(tracer: Tracer, artifact: Artifact | None = None) -> Iterator[Example]:
    """Given an `artifact`, the costly searches stop where it is already wrong."""
    steering = _steering(tracer)
    tests = {r: found for r, found in steering.items() if any(each.compared for each in found)}
    by_size = {route: found for route, found in tests.items() if found[0].sizes is not None}
    by_value = {route: found[0] for route, found in steering.items() if found[0].sizes is None}
    numbers = {r: found[0] for r, found in steering.items() if influence.is_number(r, found[0])}
    queues = [
        *(_crossings(tracer, dim, by_size) for dim in tracer.bench.dims if by_size),
        JointSearch(tracer, partial(is_within_reach, tracer)).inputs(),
        _past_named_numbers(tracer, numbers),
        _past_value_tests(tracer, by_value.values()),
        _not_finite(tracer, by_value),
        _extremes(tracer) if by_value else iter(()),
        _past_hidden_tests(tracer, artifact, numbers),
    ]
    while queues:  # In turns, so that no dimension uses up the budget.
        queue = queues.pop(0)
        if (example := next(queue, None)) is not None:
            yield example
            queues.append(queue)


def worth_recording(matches: Sequence[Example]) -> list[Example]:
    """The matches to record: the first ones, and the last, which were aimed at a threshold."""
    return list(dict.fromkeys((*matches[:_MOST_RECORDINGS], *matches[-_AIMED:])))


def other_sides(tracer: Tracer, matches: Sequence[Example]) -> Iterator[Example]:
    """Those of `matches` that are the first to turn one of the example's branches."""
    frozen = tracer.record(tracer.bench.example)
    unturned = {route.site for route in _steering(tracer) if route.kind == "branch"}
    for example in worth_recording(matches):
        if unturned and (turned := unturned & {*frozen.changed_sites(tracer.record(example))}):
            unturned -= turned
            yield example


def _steering(tracer: Tracer) -> Escapes:
    escapes = tracer.record(tracer.bench.example).escapes
    return {route: found for route, found in escapes.items() if route.steers(found[0])}


def _crossings(tracer: Tracer, dim: Dim, tests: Escapes) -> Iterator[Example]:
    """Sees how both sides of each test move with `dim`, and tries the sizes where they meet."""
    if (other := _other_size(tracer, dim)) is not None:
        moved = tracer.record(tracer.bench.planner.resized({dim: other}))
        yield from _at_sizes(tracer, dim, _meeting_sizes(dim, other, tests, moved))


def _other_size(tracer: Tracer, dim: Dim) -> int | None:
    bench = tracer.bench
    others = (dim.nearest(size) for size in (2 * dim.size or 2, dim.size // 2, dim.size + dim.step))
    return next(
        (n for n in others if n != dim.size and bench.accepts(bench.planner.resized({dim: n}))),
        None,
    )


def _at_sizes(tracer: Tracer, dim: Dim, sizes: Iterator[int]) -> Iterator[Example]:
    planner, passed = tracer.bench.planner, []

    def affordable(size: int) -> bool:
        return is_within_reach(tracer, {dim: size})

    for size in dict.fromkeys(sizes):
        if size == dim.size or not dim.is_served(size):
            continue
        if affordable(size):
            passed.append(size)
            yield planner.resized({dim: size})
        else:
            tracer.unreached.add(size)
    # Just past a threshold, a stride or a window may still hide what the other side does.
    for factors in ((4, 3), (2, 1.25)) if passed and max(passed) > dim.size else ():
        further = (dim.nearest(factor * max(passed)) for factor in factors)
        if size := next(filter(affordable, further), 0):
            yield planner.resized({dim: size})


def is_within_reach(tracer: Tracer, sizes: DimSizes) -> bool:
    """Whether an input that is aimed at a threshold may have these sizes."""
    return tracer.bench.planner.affordable(sizes, aimed=True)


def _meeting_sizes(dim: Dim, other: int, tests: Escapes, moved: Recording) -> Iterator[int]:
    lines = []
    for route, escapes in tests.items():
        for here, there in zip(escapes, moved.escapes.get(route, ()), strict=False):
            if here.compared and there.compared:
                gap, other_gap = (left - right for left, right in (here.compared, there.compared))
                slope = (other_gap - gap) / (other - dim.size)
                if slope and math.isfinite(slope):
                    unflipped = here.value == there.value
                    lines.append((not unflipped, dim.size - gap / slope, slope, gap))
    for _, root, slope, gap in sorted(dict.fromkeys(lines), key=lambda line: line[0]):
        stride = max(1 / abs(slope), dim.step)
        away = math.copysign(stride, root - dim.size)
        sizes = (root + away, root) if gap else (root + stride, root - stride)
        yield from map(dim.nearest, sizes)
        if abs(root) < 1e-6 and dim.may_be_empty:  # The model provides for an empty input.
            yield 0


def _past_named_numbers(tracer: Tracer, numbers: Mapping[EscapeRoute, Escape]) -> Iterator[Example]:
    """Inputs whose sides pass a number together, as `min(h, w) > 96` or `h * w > 4096` need."""
    sides = [dim for dim in tracer.bench.dims if not dim.is_batch]
    named = (
        int(number)
        for route, first in numbers.items()
        if len(sides) > 1 and first.sizes is not None
        for number in influence.named_numbers(tracer, route)
    )
    lengths = (size for number in named for size in (number, math.isqrt(number) + 1))
    larger = (size for size in dict.fromkeys(lengths) if any(size > dim.size for dim in sides))
    plans = ({dim: dim.nearest(size + dim.step // 2) for dim in sides} for size in larger)
    affordable = (plan for plan in plans if is_within_reach(tracer, plan))
    yield from map(tracer.bench.planner.resized, islice(affordable, _MOST_NUMBERS))


def _past_value_tests(tracer: Tracer, tests: Iterable[Escape]) -> Iterator[Example]:
    for escape in tests:
        if escape.compared:
            yield from _with_values(tracer, *escape.compared)
        elif type(escape.value) is int and tracer.bench.planner.has_one_example:
            # A number that picks a layer or a task.
            yield from _with_values(tracer, escape.value, escape.value + 1)


def _extremes(tracer: Tracer) -> Iterator[Example]:
    """Inputs with extreme values, for a model that tests its values and has one example."""
    planner = tracer.bench.planner
    if planner.has_one_example:
        yield from filter(None, (planner.varied(*each, aimed=True) for each in values.extremes()))
        start = planner.resized({})
        for first in tensors_of(start)[:1]:
            wording, change = "whole numbers after the first input", values.rounded_except(first)
            yield from filter(None, [planner.varied(wording, change, start=start, aimed=True)])


def _not_finite(tracer: Tracer, by_value: Iterable[EscapeRoute]) -> Iterator[Example]:
    """Inputs with NaN or infinity, only for a model whose code provides for such values."""
    operators = tracer.record(tracer.bench.example).calls
    if any(
        _FINITENESS.intersection((*operators, *getattr(route.site.code, "co_names", ())))
        for route in by_value
        if route.kind in ("branch", "number", "numpy")
    ):
        for value in (math.nan, math.inf, -math.inf):
            wording = f"{value} as the last value"
            if example := tracer.bench.planner.varied(wording, values.planted(value), aimed=True):
                yield example


def _with_values(tracer: Tracer, left: float, right: float) -> Iterator[Example]:
    """Inputs that should carry a value from `left` to `right` or past it."""
    planner, first, found = tracer.bench.planner, tracer.bench.example, []
    if left and right and math.isfinite(ratio := right / left):
        factor = float(f"{ratio * (2 if abs(ratio) > 1 else 0.5):.2g}")
        found.append(planner.varied(f"values times {factor:g}", values.scaled(factor), aimed=True))
    if float(left).is_integer() and float(right).is_integer():
        for new in (right, right + 1) if left <= right else (right, max(right - 1, 0)):
            change = values.exchanged(int(left), int(new))
            found.append(planner.varied(f"{new:.0f} for {left:.0f}", change, start=first))
    return filter(None, found)


def _past_hidden_tests(
    tracer: Tracer, artifact: Artifact | None, numbers: Mapping[EscapeRoute, Escape]
) -> Iterator[Example]:
    """Inputs past the thresholds that Python compares a number with, unseen by the tracer."""
    bench = tracer.bench
    points: dict[EscapeRoute, list[float]] = {}
    for dim in (None, *bench.dims) if numbers else ():
        other = dim and _other_size(tracer, dim)
        example = bench.planner.resized({dim: other} if dim and other else {})
        if (dim and not other) or not bench.accepts(example):
            continue
        # A further call would move the file's own state out of step with eager mode's.
        if bench.writes_state or (artifact and judge.mismatch(bench, artifact, example)):
            continue
        moved = tracer.record(example).escapes
        for route, here in numbers.items():
            change = moved.get(route, [here])[0].value - here.value
            if not change or not math.isfinite(change) or (here.sizes is None) != (dim is None):
                continue
            if route not in points and len(points) < _MOST_NUMBERS:
                points[route] = influence.turning_points(tracer, route)
            for point in points.get(route, ()):
                if dim and other:
                    steps = (point - here.value) / change * (other - dim.size)
                    sizes = (dim.size + steps + math.copysign(n, steps) for n in (0, dim.step))
                    yield from _at_sizes(tracer, dim, map(dim.nearest, sizes))
                else:
                    yield from _with_values(tracer, here.value, point)
