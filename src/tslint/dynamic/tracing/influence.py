"""Whether a number that left the graph can change the output, and from which value on.

What Python does with a plain number cannot be watched: `n = len(x)` may feed `if n > 512` or a log
line. Replaying the call with other numbers in its place tells the two apart.
"""

from dataclasses import replace

from tslint.dynamic import compare, locate
from tslint.dynamic.tracing.recording import Channel, Escape, Recording
from tslint.dynamic.tracing.session import Session

_LARGE = 8192
"""Past the usual thresholds, yet a square of this side fits in memory."""
_MOST_HALVINGS = 14


def is_number(channel: Channel, escape: Escape) -> bool:
    return channel.route == "number" and type(escape.value) in (int, float)


def matters(session: Session, channel: Channel) -> bool:
    escape = _first(session, channel)
    return is_number(channel, escape) and any(
        _harms(session, channel, value) for value in _extremes(escape)
    )


def turning_points(session: Session, channel: Channel) -> list[float]:
    """On each side of the example's number, the nearest one that gives another output."""
    escape, points = _first(session, channel), []
    for harmful in _extremes(escape):
        if not _harms(session, channel, harmful):
            continue
        harmless = escape.value
        for _ in range(_MOST_HALVINGS):
            middle = type(harmless)((harmless + harmful) / 2)
            if middle in (harmless, harmful):
                break
            if _harms(session, channel, middle):
                harmful = middle
            else:
                harmless = middle
        points.append(harmful)
    return points


def _first(session: Session, channel: Channel) -> Escape:
    return session.record(session.bench.example).escapes[channel][0]


def _extremes(escape: Escape) -> list[float]:
    large = max(_LARGE, 4 * abs(escape.value))
    small = 1 if escape.sizes is not None else 0 if isinstance(escape.value, int) else -large
    return [type(escape.value)(value) for value in (large, small) if value != escape.value]


def _harms(session: Session, channel: Channel, value: float) -> bool:
    example = session.bench.example
    natural = session.record(example)
    forced = Recording({channel: [replace(e, value=value) for e in natural.escapes[channel]]})
    try:
        replay = session.replay(example, forced, [channel.site])
    except SystemExit:
        return False
    if replay.output is None:
        return not (replay.error and locate.is_deliberate(replay.error))
    # The call is the same but for this number, so even a tiny difference comes from it.
    return compare.difference(natural.output or [], replay.output, slack=0.0) is not None
