"""Formulas that would explain the sizes of one axis by those of others."""

from collections.abc import Iterator, Mapping
from itertools import combinations

from tslint.core.formulas import Formula, formula_of

History = tuple[int, ...]
"""The size of an axis in each example."""

_STRIDES = (2, 4, 8, 16, 32)
_MOST_ADDED = 2
"""The largest constant in a formula, such as a class token or a decoder's one new token."""


def fitting(history: History, others: Mapping[str, History]) -> Iterator[Formula]:
    """The formulas that give `history` from the other dimensions, the likeliest first."""
    examples = [
        {name: sizes[index] for name, sizes in others.items()} for index in range(len(history))
    ]
    for formula in map(formula_of, _candidates(history, others)):
        if tuple(map(formula.at, examples)) == history:
            yield formula


def _candidates(history: History, others: Mapping[str, History]) -> Iterator[str]:
    pairs = list(combinations(others, 2))
    yield from (f"{one}+{other}" for one, other in pairs)
    for name, (size, *_) in others.items():
        if size and history[0] > size:
            yield f"{history[0] // size}*{name}"
    for name, (size, *_) in others.items():
        if 0 < history[0] - size <= _MOST_ADDED:
            yield f"{name}+{history[0] - size}"
    yield from (f"{one}*{other}" for one, other in pairs)
    for name in others:
        for stride in _STRIDES:
            yield f"{name}//{stride}"
            yield f"({name}+{stride - 1})//{stride}"
