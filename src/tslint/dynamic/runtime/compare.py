"""Whether two outputs agree, within what their dtype and scale allow."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from tslint.core import nests
from tslint.dynamic.runtime.inputs import tensors_in

_ROUNDING = {torch.float64: 1e-9, torch.float16: 2e-3, torch.bfloat16: 2e-2}
_DEFAULT_ROUNDING = 1e-5
"""The error allowed anywhere, as a share of the output's largest value."""
_ELEMENT_FACTOR = 10
"""The further error allowed for an element, in roundings of its own value."""
_ERROR_FACTOR = 4
"""The multiple of eager mode's own rounding error that a runtime may be off by."""
_ERROR_SPREAD = 4
"""How many elements of an output each of eager mode's rounding errors can excuse."""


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


def leaves(output: Any) -> list[Tensor]:
    """A copy of the numbers in an output, flat and on the CPU. None and text are dropped."""
    return [_plain(tensor) for tensor in tensors_within(output)]


def tensors_within(output: Any) -> list[Tensor]:
    """The tensors of an output themselves, in the order of `leaves`."""
    found = []
    for leaf in nests.leaves(output):
        if isinstance(leaf, Tensor):
            found.append(leaf)
        elif isinstance(leaf, (bool, int, float)):
            found.append(torch.tensor(leaf))
        elif hasattr(leaf, "__array__") and leaf.__array__().dtype.kind in "biufc":
            found.append(torch.tensor(leaf.__array__().copy()))
        else:
            found += _attributes(leaf)
    return found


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
    return tensor.to_dense().to("cpu", copy=True)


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
    rounding = slack * max(_rounding(wanted), _rounding(got))
    wanted, got = _wide(wanted), _wide(got)
    finite = wanted.isfinite()
    alike = (wanted == got) | (wanted.isnan() & got.isnan())
    if not (alike | (finite & got.isfinite())).all():
        return Difference(f"{{}} and eager mode disagree on which values are finite{place}")
    if alike.all():
        return None
    wanted, got = wanted[finite], got[finite]
    gaps, sizes = (wanted - got).abs(), wanted.abs()
    scale = _scale(sizes)
    excess = gaps - rounding * (scale + _ELEMENT_FACTOR * sizes)
    if (excess <= 0).all() or (errors is not None and _is_within(excess[excess > 0], errors)):
        return None
    gap = float(gaps.max())
    text = f"{{}} is off by up to {gap:.3g}{place}, where eager's values reach {scale:.3g}"
    return Difference(text, gap, scale)


def _is_within(gaps: Tensor, errors: Tensor) -> bool:
    """Whether rounding errors cover the gaps, matched by rank, as each runtime rounds elsewhere.

    That way a few ill-conditioned elements do not excuse a fault in all the others.
    """
    ranks = torch.arange(len(gaps), device=errors.device) // _ERROR_SPREAD
    if errors.numel() <= ranks[-1]:
        return False
    largest = errors.flatten().topk(int(ranks[-1]) + 1).values
    return bool((gaps.sort(descending=True).values <= _ERROR_FACTOR * largest[ranks]).all())


def differing(wanted: Tensor, got: Tensor, slack: float) -> Tensor:
    """True for each element that `difference` objects to, or just True for another shape."""
    if wanted.shape != got.shape:
        return torch.tensor(True)
    rounding, scale = slack * max(_rounding(wanted), _rounding(got)), scale_of(wanted)
    relative = rounding * _ELEMENT_FACTOR
    return ~torch.isclose(_wide(got), _wide(wanted), relative, rounding * scale, equal_nan=True)


def distance(one: list[Tensor], other: list[Tensor]) -> float:
    """A distance between two outputs: the mean gap of their elements, each capped at the scale."""
    if difference(one, other, values=False):
        return math.inf
    total = 0.0
    for own, theirs in zip(map(_wide, one), map(_wide, other), strict=True):
        gaps = ((own - theirs).abs() / (scale_of(theirs) + 1e-300)).nan_to_num(1.0).clamp(max=1)
        alike = (own == theirs) | (own.isnan() & theirs.isnan())
        total += float(gaps[~alike].sum()) / max(own.numel(), 1)
    return total


def scale_of(output: Tensor) -> float:
    sizes = _wide(output).abs()
    return _scale(sizes[sizes.isfinite()]) if sizes.isfinite().any() else 0.0


def _scale(sizes: Tensor) -> float:
    """The largest magnitude, ignoring the huge numbers that masked logits are filled with."""
    ordinary = sizes[sizes <= 1e3 * sizes.median().clamp(max=1).clamp(min=1e-30) + 1e3]
    return float((ordinary if ordinary.numel() else sizes).max())


def _rounding(tensor: Tensor) -> float:
    if tensor.is_floating_point() or tensor.is_complex():
        return _ROUNDING.get(tensor.dtype, _DEFAULT_ROUNDING)
    return 0.0


def _wide(tensor: Tensor) -> Tensor:
    return (
        torch.view_as_real(tensor.to(torch.complex128)) if tensor.is_complex() else tensor.double()
    )


def relative_change(one: list[Tensor], other: list[Tensor]) -> float:
    """The largest change of any leaf, as a share of that leaf's scale."""
    if difference(one, other, values=False):
        return math.inf
    changes = [0.0]
    for before, after in zip(one, other, strict=True):
        if before.numel():
            before, after = _wide(before).nan_to_num(), _wide(after).nan_to_num()
            sizes = before.abs()
            scales = sizes.clamp(min=_scale(sizes) + 1e-300)
            changes.append(float(((before - after).abs() / scales).max()))
    return max(changes)
