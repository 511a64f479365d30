"""The two searches for the operator behind a difference. Each runtime supplies the trials."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import TypeVar

from torch import Tensor

from tslint.dynamic.runtime import compare

Suspect = TypeVar("Suspect")

_MOST_SWAPS = 48
_PROGRESS = 0.9
"""A swap must leave at most this share of the difference. Other faults may make the rest."""


def first_by_swap(
    swaps: Iterable[tuple[Suspect, Tensor]],
    run_with: Callable[[Suspect, Tensor], list[Tensor]],
    wanted: list[Tensor],
    got: list[Tensor],
) -> Suspect | None:
    """The first operator whose value in the runtime brings torch's results nearer the runtime's.

    `run_with` gives torch's results, with a tensor in place of what that operator returns.
    """
    before = compare.distance(wanted, got)
    for suspect, theirs in islice(swaps, _MOST_SWAPS):
        with suppress(Exception):  # The operators that follow may reject the runtime's value.
            if compare.distance(run_with(suspect, theirs), got) < _PROGRESS * before:
                return suspect
    return None


def first_by_bisection(
    suspects: Sequence[Suspect], shows: Callable[[Sequence[Suspect]], bool]
) -> Suspect | None:
    """The last of the fewest leading suspects with which an effect `shows`."""
    count = bisect_left(range(len(suspects) + 1), True, key=lambda n: shows(suspects[:n]))
    return suspects[count - 1] if 0 < count <= len(suspects) else None
