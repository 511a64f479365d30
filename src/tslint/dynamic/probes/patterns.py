"""Values with structure, as real signals have. On noise, local and global statistics agree."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor

from tslint.dynamic.probes.values import ValueSource, Variation

Pattern = Callable[[torch.Size], Tensor]
"""For a shape, levels from 0 to 1 that broadcast to it."""

_NOISE = 0.1
"""The share of the noise that is kept, so that no two values tie."""
_LONG_AXIS = 16


def slopes() -> Iterator[tuple[str, Variation]]:
    yield "values that rise along each axis", _following(partial(_summed, lambda along, _: along))
    yield "values in steps and patches", _following(partial(_summed, _steps))


def levels() -> Iterator[tuple[str, Variation]]:
    yield "values near the top of their range", _following(lambda _: torch.ones(()))
    yield "values near the bottom of their range", _following(lambda _: torch.zeros(()))


def _steps(along: Tensor, axis: int) -> Tensor:
    """High between two edges, which lie elsewhere on each axis, and in the last few places."""
    start = 0.1 + 0.13 * (axis % 3)
    return ((along > start) & (along < start + 0.3) | (along > 0.93)).float()


def _summed(profile: Callable[[Tensor, int], Tensor], shape: torch.Size) -> Tensor:
    level = torch.zeros(())
    for axis, size in enumerate(shape):
        along = profile(torch.linspace(0, 1, size), axis).view(-1, *[1] * (len(shape) - axis - 1))
        # A short axis holds channels or rows, and must not drown the pattern in the long ones.
        level = level + min(size - 1, _LONG_AXIS) * along
    return level / level.max().clamp(min=1)


def _following(pattern: Pattern) -> Variation:
    def vary(source: ValueSource, tensor: Tensor) -> Tensor:
        is_signal = tensor.is_floating_point() or (tensor.dtype == torch.uint8 and tensor.dim() > 2)
        if source.mask or not is_signal or tensor.numel() < 2 or source.low >= source.high:
            return tensor
        level = source.low + (source.high - source.low) * pattern(tensor.shape).to(tensor.device)
        mixed = (1 - _NOISE) * level + _NOISE * tensor.float()
        return source.within(mixed.to(tensor.dtype)).to(tensor.dtype)

    return vary
