"""Whether eager mode has an answer for an input, as far as its results show."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

Flaw = tuple[int, Literal["NaN", "inf", "-inf"], bool]
"""An output's index, a non-finite value in it, and whether it has no finite value at all."""


class InvalidInput(Exception):
    """Eager mode runs on the input, but a difference there would say nothing about the export."""


@dataclass(frozen=True)
class Finiteness:
    allowed: frozenset[Flaw] = frozenset()
    """The flaws that the model's own examples have, such as -inf for a ruled-out token."""
    masks: bool = False
    """Whether an input is a mask, whose hidden places may come out as -inf."""

    @classmethod
    def of(cls, examples: Iterable[Sequence[Tensor]], *, masks: bool) -> "Finiteness":
        """Allow every flaw of the exported example, and the partial infinities of the others."""
        others = iter(examples)
        allowed = flaws(next(others))
        for outputs in others:
            found = flaws(outputs)
            allowed |= (
                found if may_overflow(outputs) else {f for f in found if f[1] != "NaN" and not f[2]}
            )
        return cls(frozenset(allowed), masks)

    def objection(self, found: Collection[Flaw]) -> InvalidInput | None:
        for _, kind, is_whole in sorted({*found} - self.allowed):
            if is_whole or not (self.masks and kind == "-inf"):
                return InvalidInput(f"its output holds {kind}")
        return None


def flaws(outputs: Sequence[Tensor]) -> set[Flaw]:
    found: set[Flaw] = set()
    for index, output in enumerate(outputs):
        if not output.is_floating_point():
            continue
        values = output if output.element_size() > 1 else output.float()
        if values.sum().isfinite():
            continue
        is_whole = not values.isfinite().any()
        if values.isnan().any():
            found.add((index, "NaN", is_whole))
        if values.isposinf().any():
            found.add((index, "inf", is_whole))
        if values.isneginf().any():
            found.add((index, "-inf", is_whole))
    return found


def may_overflow(outputs: Sequence[Tensor]) -> bool:
    """Whether an output is float16, where an overflow is a fault that the comparison must see."""
    return any(output.dtype == torch.float16 for output in outputs)


def has_nan(outputs: Sequence[Tensor]) -> bool:
    return any(kind == "NaN" for _, kind, _ in flaws(outputs))
