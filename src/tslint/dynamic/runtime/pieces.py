"""Reads a tensor in pieces, so that no copy of a large output is ever made whole."""

import math
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import torch
from torch import Tensor

Place = tuple[slice, ...]
"""Where a piece lies in its tensor: a slice for each axis."""

_PIECE = 2**19
_FILLERS = (5e3, 5e7, 5e29)
"""Magnitudes just below the usual stand-ins for infinity, such as -1e4 in masked logits."""
_FILLER_GAP = 10
_FILLER_SPREAD = 0.02


def places(shape: Sequence[int]) -> Iterator[Place]:
    """Cuts a shape into pieces of a bounded number of elements. An empty shape has none."""
    if 0 in shape:
        return
    cuts = []
    for axis, size in enumerate(shape):
        step = max(_PIECE // math.prod(shape[axis + 1 :]), 1)
        cuts.append([slice(start, start + step) for start in range(0, size, step)])
    yield from product(*cuts)


def real(tensor: Tensor) -> Tensor:
    """A view with at least one axis, in which a complex number is a pair of real ones."""
    tensor = torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor
    return tensor if tensor.dim() else tensor[None]


def widened(piece: Tensor) -> Tensor:
    """The piece on the CPU, in a floating-point type that holds its values."""
    is_narrow = piece.is_floating_point() and piece.element_size() <= 4
    return piece.to("cpu", torch.float32 if is_narrow else torch.float64)


def magnitudes(tensor: Tensor) -> Iterator[tuple[Place, Tensor]]:
    """The absolute values of each piece, with 0 for those that are not finite."""
    tensor = real(tensor)
    for place in places(tensor.shape):
        yield place, widened(tensor[place]).abs().nan_to_num(0.0, 0.0)


def scale_of(output: Tensor) -> float:
    """The largest finite magnitude, ignoring the huge numbers that fill masked logits."""
    largest = max((float(sizes.max()) for _, sizes in magnitudes(output)), default=0.0)
    for limit in (each for each in _FILLERS if each < largest):
        below, above = 0.0, largest
        for _, sizes in magnitudes(output):
            is_huge = sizes > limit
            below = max(below, float(sizes.masked_fill(is_huge, 0).max()))
            above = min(above, float(sizes.masked_fill(~is_huge, math.inf).min()))
        if 0 < _FILLER_GAP * below <= above and _are_multiples(output, above):
            return below
    return largest


def _are_multiples(output: Tensor, filler: float) -> bool:
    """Whether all values from this size on could be a mask's, added once or more. Data spreads."""
    for _, sizes in magnitudes(output):
        times = sizes[sizes >= filler].double() / filler
        if ((times - times.round()).abs() > _FILLER_SPREAD * times).any():
            return False
    return True


class PerChannel:
    """One number for each channel, that is for each index on each axis, gathered piece by piece."""

    def __init__(self, shape: Sequence[int], start: float = 0.0) -> None:
        self.axes = [
            torch.full((size,), start, dtype=torch.float64, device="cpu") for size in shape
        ]

    def maximum(self, place: Place, piece: Tensor) -> None:
        self._gather(place, piece, torch.amax, torch.maximum)

    def minimum(self, place: Place, piece: Tensor) -> None:
        self._gather(place, piece, torch.amin, torch.minimum)

    def add(self, place: Place, piece: Tensor) -> None:
        self._gather(place, piece, torch.sum, torch.add)

    def _gather(
        self,
        place: Place,
        piece: Tensor,
        reduce: Callable[..., Tensor],
        join: Callable[[Tensor, Tensor], Tensor],
    ) -> None:
        for axis, (held, part) in enumerate(zip(self.axes, place, strict=True)):
            others = [other for other in range(piece.dim()) if other != axis]
            held[part] = join(held[part], reduce(piece, others) if others else piece)


def least_at(place: Place, axes: Sequence[Tensor]) -> Tensor:
    """For each element of a piece, the least of the numbers that its channels have."""
    least = torch.tensor(math.inf, device="cpu")
    for axis, (numbers, part) in enumerate(zip(axes, place, strict=True)):
        if numbers[part].isfinite().any():
            least = torch.minimum(least, numbers[part].view(-1, *[1] * (len(axes) - axis - 1)))
    return least
