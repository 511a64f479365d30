"""Makes up inputs for a file, from its own axes or from those that the user declared."""

import ast
import math
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tslint.deploy.onnx.ranges import symbols_in
from tslint.deploy.ports import Port

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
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


def _expression(axis: str) -> ast.expr | None:
    """None for a plain name, which may hold any character."""
    try:
        tree = ast.parse(axis, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None
    parts = list(ast.walk(tree))
    is_whole = all(type(part.value) is int for part in parts if isinstance(part, ast.Constant))
    allowed = (ast.BinOp, ast.Name, ast.Load, ast.Constant, *_OPERATORS)
    is_sum = isinstance(tree, ast.BinOp) and all(isinstance(part, allowed) for part in parts)
    return tree if is_sum and is_whole else None


def size_of(axis: int | str, sizes: Sizes) -> int:
    def value(node: ast.expr) -> int:
        if isinstance(node, ast.BinOp):
            return _OPERATORS[type(node.op)](value(node.left), value(node.right))
        return sizes[node.id] if isinstance(node, ast.Name) else int(ast.literal_eval(node))

    if isinstance(axis, int):
        return axis
    return value(tree) if (tree := _expression(axis)) else sizes[axis]


def symbols_of(feeds: Sequence[Feed]) -> list[str]:
    axes = (axis for feed in feeds for axis in feed.axes if isinstance(axis, str))
    found = (name for axis in axes for name in (symbols_in(axis) if _expression(axis) else [axis]))
    return list(dict.fromkeys(found))


def first_sizes(feeds: Sequence[Feed], known: Sizes) -> Iterator[dict[str, int]]:
    """Guesses at sizes that the file takes, small ones first."""
    leading, symbols = {feed.axes[0] for feed in feeds if feed.axes}, symbols_of(feeds)
    images = (feed.axes for feed in feeds if len(feed.axes) == 4)
    for channels in ({}, {axes[1]: 3 for axes in images}):
        for batch in _FIRST_BATCHES:
            for length in _FIRST_LENGTHS:
                usual = {name: batch if name in leading else length for name in symbols}
                yield {name: known.get(name, channels.get(name, usual[name])) for name in symbols}
