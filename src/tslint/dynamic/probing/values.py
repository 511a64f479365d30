"""Made-up tensor values that resemble an example's, or differ from them on purpose."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor


@dataclass(frozen=True)
class ValueSource:
    """The values that one input tensor takes."""

    dtype: torch.dtype
    low: float
    high: float
    """Included."""
    mean: float = 0.0
    spread: float = 1.0
    is_mask: bool = False
    declared: bool = False
    descends: bool = False
    """Like the lengths of a packed batch."""
    layout: torch.layout = torch.strided

    @classmethod
    def of(
        cls, seen: Sequence[Tensor], declared: tuple[float, float] | None, *, first: bool
    ) -> "ValueSource":
        dense = [tensor.to_dense() for tensor in seen]
        return replace(cls._of_dense(dense, declared, first=first), layout=seen[0].layout)

    @classmethod
    def _of_dense(
        cls, seen: Sequence[Tensor], declared: tuple[float, float] | None, *, first: bool
    ) -> "ValueSource":
        dtype = seen[0].dtype
        whole = not (dtype.is_floating_point or dtype.is_complex)
        if declared is not None:
            return cls(dtype, declared[0], declared[1] - whole, declared=True)
        values = torch.cat([tensor.detach().cpu().flatten() for tensor in seen])
        values = (values.real if dtype.is_complex else values).double()
        values = values[values.isfinite()]
        if not values.numel():
            return cls(dtype, 0, 0) if whole else cls(dtype, -1, 1)
        low, high, mean = float(values.min()), float(values.max()), float(values.mean())
        binary = bool(((values == 0) | (values == 1)).all())
        if dtype == torch.bool or (binary and high == 1 and (low == 0 or not first)):
            return cls(dtype, 0, 1, mean, is_mask=True)
        if low == high and not whole:  # A placeholder such as zeros says nothing about the data.
            return cls(dtype, -1, 1) if low <= 0 else cls(dtype, 0, 2 * high)
        descends = whole and all(t.dim() == 1 and bool((t.diff() <= 0).all()) for t in seen)
        return cls(dtype, low, high, mean, float(values.std(correction=0)), descends=descends)

    @property
    def is_continuous(self) -> bool:
        return not self.is_mask and (self.dtype.is_floating_point or self.dtype.is_complex)

    def draw(self, shape: Sequence[int], generator: torch.Generator) -> Tensor:
        if self.is_mask:
            values = torch.rand(shape, generator=generator) < self.mean
        elif not self.is_continuous:
            values = torch.randint(int(self.low), int(self.high) + 1, shape, generator=generator)
            if self.descends and values.numel():
                values = values.sort(descending=True).values
                values[0] = self.high
        elif self.declared or self.low >= 0:
            values = self.low + (self.high - self.low) * torch.rand(shape, generator=generator)
        else:
            values = self.mean + self.spread * torch.randn(shape, generator=generator)
        return self.laid_out(values.to(self.dtype))

    def laid_out(self, dense: Tensor) -> Tensor:
        return dense if self.layout == torch.strided else dense.to_sparse(layout=self.layout)

    def within(self, values: Tensor) -> Tensor:
        return values.clamp(self.low, self.high) if self.declared else values


Variation = Callable[[ValueSource, Tensor], Tensor]


def scaled(factor: float) -> Variation:
    return lambda source, t: source.within(t * factor) if source.is_continuous else t


def exchanged(old: int, new: int) -> Variation:
    """One integer in place of another, within the range. A lone value shows no range."""

    def exchange(source: ValueSource, tensor: Tensor) -> Tensor:
        if source.is_mask or source.is_continuous:
            return tensor
        limits = torch.iinfo(source.dtype)
        is_open = source.low == source.high and not source.declared
        low, high = (limits.min, limits.max) if is_open else (source.low, source.high)
        return tensor.masked_fill(tensor == old, new) if low <= new <= high else tensor

    return exchange


def planted(value: float) -> Variation:
    """One element in place of the last. A declared range rules out NaN and infinity."""

    def plant(source: ValueSource, tensor: Tensor) -> Tensor:
        if not source.is_continuous or source.declared or not tensor.numel():
            return tensor
        changed = tensor.clone()
        changed[(-1,) * tensor.dim()] = value
        return changed

    return plant


def reverse(source: ValueSource, tensor: Tensor) -> Tensor:
    """Counts and lengths often have to keep their sum."""
    keeps = source.is_continuous or source.is_mask or tensor.dim() != 1
    return tensor if keeps else tensor.flip(0)


def _positive(source: ValueSource, tensor: Tensor) -> Tensor:
    if not source.is_continuous or tensor.is_complex():
        return tensor
    return source.within(tensor.abs() / (tensor.abs().max() + 1e-6) if tensor.numel() else tensor)


def _negative(source: ValueSource, tensor: Tensor) -> Tensor:
    return source.within(-tensor.abs().to(tensor.dtype)) if source.is_continuous else tensor


def _padded(source: ValueSource, tensor: Tensor) -> Tensor:
    """Masks and ids end early, as in a padded batch."""
    if source.is_continuous or not tensor.dim():
        return tensor
    padded = tensor.clone()
    padded[..., (tensor.shape[-1] + 1) // 2 :] = source.low
    return padded


def _filled(highest: bool) -> Variation:
    def fill(source: ValueSource, tensor: Tensor) -> Tensor:
        value = source.high if highest else source.low
        return tensor if source.is_continuous else torch.full_like(tensor, value)

    return fill


def variations() -> Iterator[tuple[str, Variation]]:
    """Ways to change values that flip the usual tests on them, each with how to say it."""
    yield "values times 255", scaled(255.0)
    yield "masks and integers at their lowest in the second half", _padded
    yield "negative values", _negative
    yield "zeros", scaled(0.0)
    yield "masks and integers at their highest", _filled(highest=True)
    yield "masks and integers at their lowest", _filled(highest=False)
    yield "values times 0.01", scaled(0.01)
    yield "values between 0 and 1", _positive
