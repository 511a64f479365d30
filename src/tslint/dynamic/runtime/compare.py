"""Whether two outputs agree, within what their dtype and scale allow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tslint.core import nests
from tslint.dynamic.runtime.gaps import Gaps, pieces_of
from tslint.dynamic.runtime.inputs import bytes_of, tensors_in
from tslint.dynamic.runtime.pieces import scale_of

_LARGE = 2**24


@dataclass(frozen=True)
class Difference:
    """How an output differs from eager mode's."""

    text: str
    """The difference in words, with `{}` where the name of the other side goes."""
    gap: float = math.inf
    """The largest absolute error, where the shapes agree."""
    scale: float = 1.0

    def describe(self, noun: str) -> str:
        return self.text.replace("{}", noun)


def leaves(output: Any, *, may_change: bool = True) -> list[Tensor]:
    """The numbers in an output, flat and on the CPU. None and text are dropped.

    They are copied, except for large ones that no later call `may_change`.
    """
    tensors = tensors_within(output)
    copy = may_change or sum(map(bytes_of, tensors)) < _LARGE
    return [_plain(tensor).to("cpu", copy=copy) for tensor in tensors]


def tensors_within(output: Any) -> list[Tensor]:
    """The tensors of an output themselves, in the order of `leaves`."""
    found = []
    for leaf in nests.leaves(output):
        if isinstance(leaf, Tensor):
            found.append(leaf)
        elif isinstance(leaf, (bool, int, float)):
            found.append(torch.tensor(leaf))
        elif hasattr(leaf, "__array__") and leaf.__array__().dtype.kind in "biufc":
            found.append(_from_array(leaf.__array__()))
        else:
            found += _attributes(leaf)
    return found


def _from_array(array: Any) -> Tensor:
    return torch.from_numpy(array if array.flags.carray else array.copy())


def _attributes(holder: object) -> list[Tensor]:
    """The tensors of an object such as a distribution."""
    fields = getattr(holder, "__dict__", None)
    values = fields.values() if isinstance(fields, Mapping) else ()
    return tensors_in([value for value in values if not isinstance(value, torch.Size)])


def _plain(tensor: Tensor) -> Tensor:
    tensor = tensor.detach()
    if tensor.is_quantized:
        tensor = tensor.dequantize()
    if tensor.is_nested:
        tensor = tensor.to_padded_tensor(0)
    return tensor.to_dense()


def difference(
    wanted: list[Tensor],
    got: list[Tensor],
    *,
    slack: float = 1.0,
    values: bool = True,
    errors: Sequence[Tensor] | None = None,
) -> Difference | None:
    """Compares two results of `leaves`. Without `values`, only their shapes.

    `errors` are those of eager mode's own rounding, for each element of each output.
    """
    if len(wanted) != len(got):
        return Difference(f"eager returns {len(wanted)} tensors and {{}} {len(got)}")
    pairs = list(zip(wanted, got, strict=True))
    places = [f" in output {n}" if len(pairs) > 1 else "" for n in range(len(pairs))]
    for (one, other), place in zip(pairs, places, strict=True):
        if one.shape != other.shape:
            return Difference(
                f"eager returns {tuple(one.shape)} and {{}} {tuple(other.shape)}{place}"
            )
    if values:
        for number, ((one, other), place) in enumerate(zip(pairs, places, strict=True)):
            own = errors[number] if errors and number < len(errors) else None
            if found := _value_difference(one, other, slack, own, place):
                return found
    return None


def _value_difference(
    wanted: Tensor, got: Tensor, slack: float, errors: Tensor | None, place: str
) -> Difference | None:
    if wanted.dtype == got.dtype and torch.equal(wanted, got):
        return None
    if wanted.is_complex() != got.is_complex():
        return Difference(f"eager returns {wanted.dtype} and {{}} {got.dtype}{place}")
    gaps = Gaps(wanted, got, slack)
    if math.isinf(gaps.largest):
        return Difference(f"{{}} and eager mode disagree on which values are finite{place}")
    if (excess := gaps.excess(errors)) is None:
        return None
    text = f"off by up to {excess.gap:.3g}{place}, where eager's values reach {excess.reach:.3g}"
    return Difference(f"{{}} is {text}", excess.gap, gaps.scale)


def differing(wanted: Tensor, got: Tensor, slack: float) -> Tensor:
    """True for each element that `difference` objects to, or just True for another shape."""
    if wanted.shape != got.shape or wanted.is_complex() != got.is_complex():
        return torch.tensor(True)
    return Gaps(wanted, got, slack).differing()


def distance(one: list[Tensor], other: list[Tensor]) -> float:
    """A distance between two outputs: the mean gap of their elements, each capped at the scale."""
    if difference(one, other, values=False):
        return math.inf
    total = 0.0
    for own, theirs in zip(one, other, strict=True):
        if own.is_complex() != theirs.is_complex():
            return math.inf
        scale = scale_of(theirs) + 1e-30
        shares = ((piece.gaps / scale).clamp(max=1) for piece in pieces_of(own, theirs))
        total += sum(float(each.sum()) for each in shares) / max(own.numel(), 1)
    return total


def relative_change(one: list[Tensor], other: list[Tensor]) -> float:
    """The largest change of any leaf, as a share of that leaf's scale."""
    if difference(one, other, values=False):
        return math.inf
    changes = [0.0]
    for before, after in zip(one, other, strict=True):
        scale = scale_of(before) + 1e-30
        shares = (each.gaps / each.sizes.clamp(min=scale) for each in pieces_of(before, after))
        changes += (float(each.max()) for each in shares)
    return max(changes)
