"""Whether a number that left the graph can change the output, and from which value on.

What Python does with a plain number cannot be watched: `n = len(x)` may feed `if n > 512` or a log
line. Replaying the call with other numbers in its place tells the two apart.
"""

import dis
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice, pairwise
from types import CodeType

from tslint.dynamic import locate
from tslint.dynamic.probing import compare
from tslint.dynamic.tracing.recording import Channel, Escape, Recording
from tslint.dynamic.tracing.session import Session

_LARGE = 8192
"""Past the usual thresholds."""
_GROWTH = 4
_MOST_HALVINGS = 12
_MOST_NAMED = 6


def is_number(channel: Channel, escape: Escape) -> bool:
    return channel.route == "number" and type(escape.value) in (int, float)


def matters(session: Session, channel: Channel) -> bool:
    if not is_number(channel, _first(session, channel)):
        return False
    return any(_brackets(session, channel)) or bool(_named_points(session, channel))


def turning_points(session: Session, channel: Channel) -> list[float]:
    """On each side of the example's number, the nearest one that gives another output."""
    points = []
    for harmless, harmful in _brackets(session, channel):
        for _ in range(_MOST_HALVINGS):
            middle = type(harmless)((harmless + harmful) / 2)
            if middle in (harmless, harmful):
                break
            if _harms(session, channel, middle):
                harmful = middle
            else:
                harmless = middle
        points.append(harmful)
    return points or _named_points(session, channel)


def _named_points(session: Session, channel: Channel) -> list[float]:
    """No search finds the 197 of `n == 197`, so it is read from the code."""
    start = _first(session, channel).value
    named = (n for site in channel.stack for n in _equated(site.code, session.bench.state.modules))
    others = (type(start)(n) for n in dict.fromkeys(named) if n != start and 0 <= n <= _LARGE)
    return [n for n in islice(others, _MOST_NAMED) if _harms(session, channel, n)]


def _equated(code: CodeType, modules: Iterable[object]) -> Iterator[int]:
    """The literals and attributes that this code tests something for equality with."""
    for load, test in pairwise(dis.get_instructions(code)):
        if test.opname == "CONTAINS_OP" or test.argval in ("==", "!="):
            held = [load.argval]
            if load.opname == "LOAD_ATTR":
                held = [vars(module).get(load.argval) for module in modules]
            elif load.opname not in ("LOAD_CONST", "LOAD_SMALL_INT"):
                continue
            for value in held:
                items = value if isinstance(value, (tuple, list, set, frozenset)) else (value,)
                yield from sorted(item for item in items if type(item) is int)


def _first(session: Session, channel: Channel) -> Escape:
    return session.record(session.bench.example).escapes[channel][0]


def _brackets(session: Session, channel: Channel) -> Iterator[tuple[float, float]]:
    """On each side that has them, a harmless number and the harmful one after it."""
    escape = _first(session, channel)
    start = escape.value
    if not math.isfinite(start):
        return
    # In steps, so that a number that sizes a tensor is found out before it fills the memory.
    rising = [max(abs(start), 1) * _GROWTH]
    while rising[-1] < _LARGE:
        rising.append(rising[-1] * _GROWTH)
    is_whole = isinstance(start, int)
    falling = [int(is_whole)] if escape.sizes is not None else [0 if is_whole else -rising[-1]]
    for side in (rising, falling):
        steps = pairwise(map(type(start), (start, *side)))
        yield from islice((pair for pair in steps if _harms(session, channel, pair[1])), 1)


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
    if replay.largest > 2 * natural.largest:  # It sizes a tensor, so it must grow no further.
        return True
    # The call is the same but for this number, so even a tiny difference comes from it.
    return compare.difference(natural.output or [], replay.output, slack=0.0) is not None
