"""Whether a number that left the graph can change the output, and from which value on.

What Python does with a plain number cannot be watched: `n = len(x)` may feed `if n > 512` or a log
line. Replaying the call with other numbers in its place tells the two apart.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import IntEnum
from functools import cache, partial
from itertools import islice, pairwise

from tslint.dynamic.runtime import compare
from tslint.dynamic.tracing import decisions
from tslint.dynamic.tracing.recording import Escape, EscapeRoute, Recording
from tslint.dynamic.tracing.tracer import Tracer

_LARGE = 8192
"""A number larger than the thresholds that models usually have."""
_GROWTH = 4
_MOST_HALVINGS = 12
_MOST_NAMED = 8
_LARGEST_NAMED = 2**20

Harms = Callable[[float], bool]


class _Effect(IntEnum):
    NONE = 0
    GRAPH = 1
    """Other steps give the same output, as slices past the end do until the input is longer."""
    OUTPUT = 2


def is_number(route: EscapeRoute, escape: Escape) -> bool:
    return route.kind == "number" and type(escape.value) in (int, float)


def matters(tracer: Tracer, route: EscapeRoute) -> bool:
    escape = _first(tracer, route)
    if not is_number(route, escape):
        return False
    changes_graph = _reaches(_effects(tracer, route), _Effect.GRAPH)
    return any(_brackets(escape, changes_graph)) or any(
        map(changes_graph, named_numbers(tracer, route))
    )


def turning_points(tracer: Tracer, route: EscapeRoute) -> list[float]:
    """On each side of the example's number, the nearest one that has an effect."""
    effects, escape = _effects(tracer, route), _first(tracer, route)
    for level in (_Effect.OUTPUT, _Effect.GRAPH):
        harms = _reaches(effects, level)
        points = [_narrowed(*bracket, harms) for bracket in _brackets(escape, harms)]
        if points := points or list(filter(harms, named_numbers(tracer, route))):
            return points
    return []


def _narrowed(harmless: float, harmful: float, harms: Harms) -> float:
    for _ in range(_MOST_HALVINGS):
        middle = type(harmless)((harmless + harmful) / 2)
        if middle in (harmless, harmful):
            break
        if harms(middle):
            harmful = middle
        else:
            harmless = middle
    return harmful


def named_numbers(tracer: Tracer, route: EscapeRoute) -> Iterator[float]:
    """The numbers that the code compares with, as no search finds the 197 of `n == 197`."""
    start, modules = _first(tracer, route).value, tracer.bench.state.modules
    codes = (site.code for site in route.stack if site.code)
    named = (n for code in codes for n in decisions.tested_numbers(code, modules))
    near = (m for n in named if 0 < n <= _LARGEST_NAMED for m in _around(n, type(start)))
    return islice((n for n in dict.fromkeys(near) if n != start), _MOST_NAMED)


def _around(number: float, kind: type) -> tuple[float, float]:
    return (int(number), int(number) + 1) if kind is int else (number / 2, number * 2.0)


def _first(tracer: Tracer, route: EscapeRoute) -> Escape:
    return tracer.record(tracer.bench.example).escapes[route][0]


def _brackets(escape: Escape, harms: Harms) -> Iterator[tuple[float, float]]:
    """On each side that has them, a harmless number and the harmful one after it."""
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
        yield from islice((pair for pair in steps if harms(pair[1])), 1)


def _effects(tracer: Tracer, route: EscapeRoute) -> Callable[[float], _Effect]:
    return cache(partial(_effect, tracer, route))


def _reaches(effects: Callable[[float], _Effect], level: _Effect) -> Harms:
    return lambda value: effects(value) >= level


def _effect(tracer: Tracer, route: EscapeRoute, value: float) -> _Effect:
    example = tracer.bench.example
    natural = tracer.record(example)
    forced = Recording({route: [replace(e, value=value) for e in natural.escapes[route]]})
    try:
        replay = tracer.replay(example, forced, [route.site])
    except SystemExit:
        return _Effect.NONE
    if replay.output is None:
        return _Effect.NONE if replay.was_refused else _Effect.OUTPUT
    if replay.largest > 2 * natural.largest:  # It sizes a tensor, so it must grow no further.
        return _Effect.OUTPUT
    # The call is the same but for this number, so even a tiny difference comes from it.
    if compare.difference(natural.output or [], replay.output, slack=0.0):
        return _Effect.OUTPUT
    return _Effect.NONE if replay.steps == natural.steps else _Effect.GRAPH
