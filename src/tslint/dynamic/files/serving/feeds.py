"""Makes up inputs for a file, from its own axes or from those that the user declared."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tslint.audit.ports import Port
from tslint.core.formulas import formula_of

_FIRST_BATCHES = (2, 1)
_FIRST_LENGTHS = (8, 32, 3, 224, 256)
_MOST_ELEMENTS = 2**26
Sizes = Mapping[str, int]


class NoInputError(Exception):
    """No input can be made up. The message gives the reason."""


@dataclass(frozen=True)
class Feed:
    """One input of the file, with every axis a number or made of symbols."""

    name: str
    dtype: str
    axes: tuple[int | str, ...]
    values: tuple[float, float] | None = None

    @classmethod
    def of(cls, port: Port) -> "Feed":
        if port.axes is None:
            raise NoInputError(f"the file gives no shape for `{port.name}`")
        axes = (f"{port.name}[{n}]" if axis is None else axis for n, axis in enumerate(port.axes))
        return cls(port.name, port.dtype, tuple(axes))

    def shape(self, sizes: Sizes) -> list[int]:
        return [size_of(axis, sizes) for axis in self.axes]

    def described(self, sizes: Sizes) -> str:
        return f"{self.dtype}[{','.join(map(str, self.shape(sizes)))}]"

    def array(self, sizes: Sizes, random: np.random.Generator) -> Any:
        shape = self.shape(sizes)
        if not 0 <= math.prod(shape) <= _MOST_ELEMENTS or min(shape, default=0) < 0:
            raise NoInputError(f"`{self.name}` would be too large at {shape}")
        if self.values is None and not self.dtype.startswith("float"):
            values = np.ones(shape)  # A valid mask, length and index alike.
        else:
            low, high = self.values or (0, 1)
            values = random.uniform(low, high, shape)
        try:
            return np.asarray(values).astype(self.dtype)
        except TypeError:
            raise NoInputError(f"no {self.dtype} can be made up for `{self.name}`") from None


def size_of(axis: int | str, sizes: Sizes) -> int:
    return axis if isinstance(axis, int) else int(formula_of(axis).at(sizes))


def symbols_of(feeds: Sequence[Feed]) -> list[str]:
    axes = (axis for feed in feeds for axis in feed.axes if isinstance(axis, str))
    return list(dict.fromkeys(name for axis in axes for name in formula_of(axis).names))


def first_sizes(feeds: Sequence[Feed], known: Sizes) -> Iterator[dict[str, int]]:
    """Guesses at sizes that the file takes, small ones first."""
    leading, symbols = {feed.axes[0] for feed in feeds if feed.axes}, symbols_of(feeds)
    images = (feed.axes for feed in feeds if len(feed.axes) == 4)
    for channels in ({}, {axes[1]: 3 for axes in images}):
        for batch in _FIRST_BATCHES:
            for length in _FIRST_LENGTHS:
                usual = {name: batch if name in leading else length for name in symbols}
                yield {name: known.get(name, channels.get(name, usual[name])) for name in symbols}
