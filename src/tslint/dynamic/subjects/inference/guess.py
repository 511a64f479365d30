"""A guess at a model's arguments. Free sizes are letters, so that they change together."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import repeat
from typing import Any, Literal

import torch

GuessedSize = int | Literal["B", "S", "L"]
"""A fixed size, or the batch, an image's side, or a sequence's length."""
Shape = tuple[GuessedSize, ...]
Kind = Literal["real", "unit", "binary", "index", "ones", "flag", "lengths", "sizes", "constant"]

_DTYPES = {"index": "int64", "ones": "int64", "lengths": "int64", "sizes": "int64", "flag": "bool"}


@dataclass(frozen=True)
class Slot:
    """One argument."""

    kind: Kind
    shape: Shape = ()
    value: Any = None
    """A constant's value, or the bound of an index."""
    levels: tuple[int, ...] = ()
    """The widths of the tensors, where the argument is a list of them."""
    halving: bool = False
    """Whether each tensor of the list has half the side of the one before."""


@dataclass(frozen=True)
class Guess:
    slots: tuple[Slot, ...]
    batch: int
    side: int
    length: int

    def size(self, axis: GuessedSize) -> int:
        sizes = {"B": self.batch, "S": self.side, "L": self.length}
        return axis if isinstance(axis, int) else sizes[axis]

    def with_slot(self, index: int, slot: Slot) -> "Guess":
        return replace(self, slots=(*self.slots[:index], slot, *self.slots[index + 1 :]))

    def with_size(self, axis: GuessedSize, size: int) -> "Guess":
        return replace(self, side=size) if axis == "S" else replace(self, length=size)

    @property
    def elements(self) -> int:
        return sum(math.prod(map(self.size, slot.shape)) for slot in self.slots)

    def named_axes(self, slot: Slot) -> str:
        """The slot's axes as an input spec has them: `batch=2,3,height=32,width=32`."""
        sides = ["depth", "height", "width"][-slot.shape.count("S") :]
        names: dict[str, Iterator[str]] = {
            "B": repeat("batch"),
            "L": repeat("length"),
            "S": iter(sides),
        }
        return ",".join(
            str(axis) if isinstance(axis, int) else f"{next(names[axis])}={self.size(axis)}"
            for axis in slot.shape
        )

    def values(self, seed: int, floats: torch.dtype) -> list[Any]:
        generator = torch.Generator().manual_seed(seed)
        return [self._value(slot, generator, floats) for slot in self.slots]

    def _value(self, slot: Slot, generator: torch.Generator, floats: torch.dtype) -> Any:
        if slot.kind == "constant":
            return slot.value
        if slot.levels:
            return [
                self._level(slot, level)._value(_with_width(slot, width), generator, floats)
                for level, width in enumerate(slot.levels)
            ]
        dtype = getattr(torch, _DTYPES[slot.kind]) if slot.kind in _DTYPES else floats
        return self._fill(slot, [self.size(axis) for axis in slot.shape], generator).to(dtype)

    def _level(self, slot: Slot, level: int) -> "Guess":
        return replace(self, side=max(1, self.side >> level)) if slot.halving else self

    def _fill(self, slot: Slot, shape: list[int], generator: torch.Generator) -> torch.Tensor:
        steps = torch.arange(math.prod(shape)).reshape(shape)
        match slot.kind:
            case "real":
                return torch.randn(shape, generator=generator)
            case "unit":
                return torch.rand(shape, generator=generator)
            case "index":
                drawn = torch.randint(slot.value, shape, generator=generator)
                return torch.where(steps == 1, slot.value - 1, drawn)  # Luck must not pass a bound.
            case "lengths":
                return (self.length - 3 * steps).clamp(min=1)
            case "sizes":
                return self.side + steps * (self.side // 2)
        return (torch.rand(shape, generator=generator) < 0.8) | (steps % shape[-1] == 0)


def _with_width(slot: Slot, width: int) -> Slot:
    last = max(fixed_axes(slot), default=0)
    return Slot(slot.kind, (*slot.shape[:last], width, *slot.shape[last + 1 :]))


def fixed_axes(slot: Slot) -> tuple[int, ...]:
    return tuple(index for index, axis in enumerate(slot.shape) if isinstance(axis, int))
