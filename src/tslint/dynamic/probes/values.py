"""Made-up tensor values that resemble an example's, or differ from them on purpose."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import torch
from torch import Tensor

from tslint.dynamic.probes.lengths import Lengths
from tslint.dynamic.probes.masks import Mask
from tslint.dynamic.records.subject import Side

_NATURAL_ENDS = (-1.0, 0.0, 1.0, 255.0)
"""Usual ends of a range of values. Examples that stay on one side do so by design."""


@dataclass(frozen=True)
class ValueSource:
    """The values that one input tensor takes."""

    dtype: torch.dtype
    low: float
    high: float
    """The highest value, which is included."""
    mean: float = 0.0
    spread: float = 1.0
    mask: Mask | None = None
    declared: bool = False
    descends: bool = False
    """Whether the values are sorted downwards, like the lengths of a packed batch."""
    ascends: bool = False
    """Whether the values are sorted upwards from 0, like the offsets of bags."""
    layout: torch.layout = torch.strided
    bounds: tuple[float, float] | None = None
    """The range of a valid input's values, where the user has shown or declared one."""
    lengths: Lengths | None = None

    @classmethod
    def of(
        cls, seen: Sequence[Tensor], declared: tuple[float, float] | None, mask: Mask | None
    ) -> "ValueSource":
        """The values for an input, from its dense tensor in each example and what was declared."""
        dtype = seen[0].dtype
        whole = not (dtype.is_floating_point or dtype.is_complex)
        if mask:
            return cls(dtype, min(mask.real, mask.hidden), max(mask.real, mask.hidden), mask=mask)
        if declared is not None:
            ends = declared[0], declared[1] - whole
            return cls(dtype, *ends, declared=True, bounds=ends)
        values = torch.cat([tensor.detach().cpu().flatten() for tensor in seen])
        values = (values.real if dtype.is_complex else values).double()
        values = values[values.isfinite()]
        if not values.numel():
            return cls(dtype, 0, 0) if whole else cls(dtype, -1, 1)
        low, high, mean = float(values.min()), float(values.max()), float(values.mean())
        if low == high and not whole:  # A placeholder such as zeros says nothing about the data.
            return cls(dtype, -1, 1) if low <= 0 else cls(dtype, 0, 2 * high)
        descends = whole and all(t.dim() == 1 and bool((t.diff() <= 0).all()) for t in seen)
        ascends = whole and not descends and all(map(_rises_from_zero, seen))
        spread = float(values.std(correction=0))
        source = cls(dtype, low, high, mean, spread, descends=descends, ascends=ascends)
        return replace(source, bounds=_widened(low, high)) if dtype.is_floating_point else source

    @property
    def is_continuous(self) -> bool:
        return not self.mask and (self.dtype.is_floating_point or self.dtype.is_complex)

    def unbounded(self) -> "ValueSource":
        """The same source without the bounds that were inferred from an example."""
        return self if self.declared else replace(self, bounds=None)

    def draw(self, shape: Sequence[int], generator: torch.Generator) -> Tensor:
        if self.mask:
            values = self.mask.draw(shape, generator)
        elif not self.is_continuous:
            values = torch.randint(int(self.low), int(self.high) + 1, shape, generator=generator)
            values = _with_a_token(self, values)
            if self.descends and values.numel():
                values = values.sort(descending=True).values
                values[0] = self.high
            values = self.ordered(values)
        elif self.declared or self.low >= 0:
            values = self.low + (self.high - self.low) * torch.rand(shape, generator=generator)
        else:
            values = self.within(self.mean + self.spread * torch.randn(shape, generator=generator))
        return self.laid_out(values.to(self.dtype))

    def ordered(self, values: Tensor) -> Tensor:
        """The values in the examples' order. Torch reads past its memory for unsorted offsets."""
        if self.ascends and values.numel():
            values = values.sort().values
            values[0] = 0
        return values

    def laid_out(self, dense: Tensor) -> Tensor:
        return dense if self.layout == torch.strided else dense.to_sparse(layout=self.layout)

    def within(self, values: Tensor) -> Tensor:
        return values.clamp(*self.bounds) if self.bounds and not values.is_complex() else values

    def holds(self, values: Tensor) -> bool:
        return torch.equal(self.within(values), values)


def _rises_from_zero(values: Tensor) -> bool:
    return values.dim() == 1 and not values[:1].any() and bool((values.diff() >= 0).all())


def _widened(low: float, high: float) -> tuple[float, float]:
    """A sample's range with a margin, since a sample falls short of its true ends."""
    margin = (high - low) / 2
    return (
        max((low - margin, *(end for end in _NATURAL_ENDS if end <= low))),
        min((high + margin, *(end for end in _NATURAL_ENDS if end >= high))),
    )


def _with_a_token(source: ValueSource, ids: Tensor) -> Tensor:
    """The ids with a real token in every row: the lowest id often stands for padding."""
    if ids.dim() > 1 and ids.numel():
        ids[..., 0].masked_fill_((ids == source.low).all(-1), source.high)
    return ids


Variation = Callable[[ValueSource, Tensor], Tensor]


def scaled(factor: float) -> Variation:
    return _kept_in_range(lambda tensor: tensor * factor)


def _kept_in_range(change: Callable[[Tensor], Tensor]) -> Variation:
    """A variation that skips any input that it would take out of range."""

    def vary(source: ValueSource, tensor: Tensor) -> Tensor:
        is_fit = source.is_continuous and tensor.numel() and source.holds(changed := change(tensor))
        return changed if is_fit else tensor

    return vary


def exchanged(old: int, new: int) -> Variation:
    """A variation that replaces one integer with another, if the input's range allows it."""

    def exchange(source: ValueSource, tensor: Tensor) -> Tensor:
        if source.mask or source.is_continuous:
            return tensor
        limits = torch.iinfo(source.dtype)
        is_open = source.low == source.high and not source.declared
        low, high = (limits.min, limits.max) if is_open else (source.low, source.high)
        return tensor.masked_fill(tensor == old, new) if low <= new <= high else tensor

    return exchange


def planted(value: float) -> Variation:
    """A variation that sets the last element, such as to NaN, unless a range was declared."""

    def plant(source: ValueSource, tensor: Tensor) -> Tensor:
        if not source.is_continuous or source.declared or not tensor.numel():
            return tensor
        changed = tensor.clone()
        changed[(-1,) * tensor.dim()] = value
        return changed

    return plant


def rounded_except(first: Tensor) -> Variation:
    """A variation to whole numbers, as labels are that come as floats after the `first` input."""
    rounding = _kept_in_range(lambda tensor: tensor if tensor.is_complex() else tensor.round())
    return lambda source, tensor: tensor if tensor is first else rounding(source, tensor)


def reverse(source: ValueSource, tensor: Tensor) -> Tensor:
    """Reverse a vector of integers, which keeps the sum that counts often must have."""
    keeps = source.is_continuous or source.mask or tensor.dim() != 1
    return tensor if keeps else tensor.flip(0)


def _to_unit(tensor: Tensor) -> Tensor:
    return tensor if tensor.is_complex() else tensor.abs() / (tensor.abs().max() + 1e-6)


def _stretched(source: ValueSource, tensor: Tensor) -> Tensor:
    """Stretch the values to the ends of a known range. An open range is tried by scaling."""
    if not source.is_continuous or not source.bounds:
        return tensor
    middle = sum(source.bounds) / 2
    return source.within(middle + 4 * (tensor - middle))


def _padded_ids(source: ValueSource, tensor: Tensor) -> Tensor:
    if source.is_continuous or source.mask or not tensor.dim():
        return tensor
    padded = tensor.clone()
    padded[..., (tensor.shape[-1] + 1) // 2 :] = source.low
    return _with_a_token(source, padded)


def _filled_ids(highest: bool) -> Variation:
    def fill(source: ValueSource, tensor: Tensor) -> Tensor:
        if source.is_continuous or source.mask:
            return tensor
        return _with_a_token(
            source, torch.full_like(tensor, source.high if highest else source.low)
        )

    return fill


def _padded(side: Side, shares: Sequence[float]) -> Variation:
    def pad(source: ValueSource, tensor: Tensor) -> Tensor:
        if not source.mask or side not in source.mask.sides:
            return tensor
        return source.mask.padded(tensor.shape, side, shares).to(tensor)

    return pad


def _unpadded(source: ValueSource, tensor: Tensor) -> Tensor:
    is_known = source.mask and source.mask.is_sure
    return source.mask.unpadded(tensor.shape).to(tensor) if source.mask and is_known else tensor


def _shortest(source: ValueSource, tensor: Tensor) -> Tensor:
    return torch.ones_like(tensor) if source.lengths else tensor


def _uniform(highest: bool) -> Variation:
    def fill(source: ValueSource, tensor: Tensor) -> Tensor:
        value = source.high if highest else source.low
        return tensor if source.is_continuous else torch.full_like(tensor, value)

    return fill


_SCALINGS = (
    ("values times 255", scaled(255.0)),
    ("negative values", _kept_in_range(lambda tensor: -tensor.abs().to(tensor.dtype))),
    ("zeros", scaled(0.0)),
    ("values times 0.01", scaled(0.01)),
    ("values between 0 and 1", _kept_in_range(_to_unit)),
)
_STRETCHING = "values out to the ends of their range", _stretched


def paddings() -> Iterator[tuple[str, Variation]]:
    """Ways to pad the masks, each with how to say it. Every row keeps a real token."""
    sides: tuple[Side, ...] = ("right", "left")
    for side in sides:
        yield f"padding on the {side}", _padded(side, (0.5, 1, 0.25))
    yield "no padding", _unpadded
    for side in sides:
        yield f"a row that is one token and padding on the {side}", _padded(side, (0, 1, 0.75))


def variations() -> Iterator[tuple[str, Variation]]:
    """Ways to change values that flip the usual tests on them, within what is valid."""
    yield from _SCALINGS[:3]
    yield "integers at their lowest in the second half", _padded_ids
    yield _STRETCHING
    yield "integers at their highest", _filled_ids(highest=True)
    yield "integers at their lowest", _filled_ids(highest=False)
    yield from _SCALINGS[3:]


def at_other_sizes() -> Iterator[tuple[str, Variation]]:
    """The few variations that are worth repeating on a large input."""
    yield from islice(paddings(), 2)
    yield "lengths at their shortest", _shortest
    yield _SCALINGS[0]
    yield _STRETCHING


def extremes() -> Iterator[tuple[str, Variation]]:
    """Extreme variations, for a model that tests its values and so expects unusual ones."""
    yield from _SCALINGS
    yield "masks and integers at their highest", _uniform(highest=True)
    yield "masks and integers at their lowest", _uniform(highest=False)
