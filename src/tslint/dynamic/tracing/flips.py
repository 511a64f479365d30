"""Inputs that should turn the recorded comparisons the other way."""

import math
from collections.abc import Iterator

from tslint.dynamic import locate, values
from tslint.dynamic.dims import Dim
from tslint.dynamic.subject import Example
from tslint.dynamic.tracing.recording import Channel, Escape, Recording
from tslint.dynamic.tracing.session import Session

_MOST_GROWTH = 20.0
"""A threshold that the model itself names is worth a larger input than a blind guess is."""


def flipping_inputs(session: Session) -> Iterator[Example]:
    made = session.bench.made
    frozen = session.record(session.bench.example)
    tests = {
        channel: escapes
        for channel, escapes in frozen.escapes.items()
        if any(escape.compared for escape in escapes) and _steers(channel, escapes[0])
    }
    by_size = {channel: found for channel, found in tests.items() if found[0].sizes is not None}
    queues = [_crossings(session, dim, by_size) for dim in made.dims] if by_size else []
    by_value = (found[0] for channel, found in tests.items() if channel not in by_size)
    queues.append(_rescaled(session, by_value))
    while queues:  # In turns, so that no dimension uses up the budget.
        queue = queues.pop(0)
        if (example := next(queue, None)) is not None:
            yield example
            queues.append(queue)


def _steers(channel: Channel, escape: Escape) -> bool:
    return locate.is_user_file(escape.inside) and not locate.only_checks(channel.site.span)


def _crossings(session: Session, dim: Dim, tests: dict[Channel, list[Escape]]) -> Iterator[Example]:
    """Sees how both sides of each test move with `dim`, and tries the sizes where they meet."""
    made = session.bench.made
    others = (dim.nearest(size) for size in (2 * dim.size or 2, dim.size // 2, dim.size + dim.step))
    other = next(
        (n for n in others if n != dim.size and session.bench.accepts(made.resized({dim: n}))), None
    )
    if other is None:
        return
    moved = session.record(made.resized({dim: other}))
    for size in dict.fromkeys(_meeting_sizes(dim, other, tests, moved)):
        if size != dim.size and made.affordable({dim: size}, _MOST_GROWTH):
            yield made.resized({dim: size})


def _meeting_sizes(
    dim: Dim, other: int, tests: dict[Channel, list[Escape]], moved: Recording
) -> Iterator[int]:
    lines = []
    for channel, escapes in tests.items():
        for here, there in zip(escapes, moved.escapes.get(channel, ()), strict=False):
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


def _rescaled(session: Session, tests: Iterator[Escape]) -> Iterator[Example]:
    for escape in tests:
        left, right = escape.compared or (0.0, 0.0)
        if left and right and math.isfinite(ratio := right / left):
            factor = float(f"{ratio * (2 if abs(ratio) > 1 else 0.5):.2g}")
            if example := session.bench.made.varied(
                f"values times {factor:g}", values.scaled(factor)
            ):
                yield example
