"""Tells a mask from other tensors, and makes more of the kind that the examples share."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from tslint.dynamic.records.subject import MaskSpec, Side

_BOTH_SIDES: tuple[Side, ...] = ("right", "left")
_MASKED_BELOW = -1e3
"""An additive mask holds nothing between this and 0."""
_NAMES_A_MASK = re.compile(r"(masks?|padding|is_pad(ded)?)[\W\d]*$", re.I)
_NAMES_NUMBERS = re.compile(r"(ids?|types?|labels?|index|indices|lengths?|lens)[\W\d]*$", re.I)
_MARKS_PADDING = re.compile(r"(?<!non_)(?<!no_)(?<!non)pad|ignore|invalid", re.I)
_MARKS_TOKENS = re.compile(r"attention_mask|valid|keep|non_?pad", re.I)
_OF_ATTENTION = re.compile(r"att|src|tgt|causal|memory|bias", re.I)


@dataclass(frozen=True)
class Mask:
    """A kind of mask. Padding runs along the last axis, and a row is one entry of the first."""

    real: float
    hidden: float
    sides: tuple[Side, ...] = _BOTH_SIDES
    """The sides that are padded. Empty if the hidden places are scattered."""
    share: float = 1.0
    """The share of the places in the examples that are real tokens."""
    is_causal: bool = False
    is_sure: bool = True
    """Whether `real` and `hidden` are known not to be swapped. If not, a row needs both."""
    may_be_empty: bool = False
    """Whether the examples have a row with nothing real in it."""

    @classmethod
    def declared(cls, spec: MaskSpec, dtype: torch.dtype) -> "Mask":
        sides = (spec.side,) if spec.side else _BOTH_SIDES
        if spec.marks == "additive":
            return cls(0, torch.finfo(dtype).min, sides)
        if spec.marks == "either":
            return cls(1, 0, sides, is_sure=False)
        return cls(0, 1, sides) if spec.marks == "padding" else cls(1, 0, sides)

    def unpadded(self, shape: Sequence[int]) -> Tensor:
        return self.padded(shape, self.sides[0] if self.sides else "right", (1.0,))

    def padded(self, shape: Sequence[int], side: Side, shares: Sequence[float]) -> Tensor:
        """A mask whose rows keep these shares of their length in turn, and at least one token."""
        if not shape or not math.prod(shape):
            return self._filled(torch.ones(tuple(shape), dtype=torch.bool))
        length = shape[-1]
        rows = shape[0] if len(shape) > 1 + self.is_causal else 1
        kept = torch.tensor([round(shares[row % len(shares)] * length) for row in range(rows)])
        kept = kept.clamp(max=length - (not self.is_sure)).clamp(min=1)
        keys = torch.arange(length) < kept[:, None]
        keys = keys.flip(1) if side == "left" else keys
        real = keys.view(*(rows, *[1] * len(shape))[: len(shape) - 1], length).expand(*shape)
        return self._filled(real.tril(length - shape[-2]) if self.is_causal else real)

    def draw(self, shape: Sequence[int], generator: torch.Generator) -> Tensor:
        """A random mask, padded only if the examples are, so that only the size is new."""
        if self.sides:
            shares = (1 - torch.rand(8, generator=generator)).tolist() if self.share < 1 else []
            has_rows = len(shape) > 1 and shape[0] > 1
            return self.padded(shape, self.sides[0], [1.0] * has_rows + shares or [1.0])
        real = torch.rand(tuple(shape), generator=generator) < self.share
        if real.dim() and real.numel() and not self.may_be_empty:
            if not self.is_sure:
                real[..., -1] &= ~real.all(-1)
            real[..., 0] |= ~real.any(-1)
        return self._filled(real)

    def _filled(self, real: Tensor) -> Tensor:
        return torch.full(real.shape, self.hidden, dtype=torch.float64).masked_fill(real, self.real)


def by_name(name: str, dtype: torch.dtype, rank: int) -> MaskSpec | None:
    """The kind of mask that an argument's name suggests, for an input with no values yet."""
    if not rank or dtype.is_complex or not _NAMES_A_MASK.search(name):
        return None
    if not dtype.is_floating_point:
        if _MARKS_PADDING.search(name):
            return MaskSpec("padding")
        return MaskSpec("tokens" if dtype != torch.bool or _MARKS_TOKENS.search(name) else "either")
    if _OF_ATTENTION.search(name) and (rank > 2 or not _MARKS_TOKENS.search(name)):
        return MaskSpec("additive")
    return MaskSpec("tokens") if rank <= 2 else None  # That of an image may be soft.


def recognised(
    seen: Sequence[Tensor], name: str, spec: MaskSpec | None, *, first: bool
) -> Mask | None:
    """The kind of mask that these tensors are examples of, or None if they are not masks."""
    dtype = seen[0].dtype
    seen = [tensor.detach().cpu() for tensor in seen if tensor.numel()]
    if spec:
        declared = Mask.declared(spec, dtype)
        shown = (declared.is_sure and _padding_of(seen, declared.real, declared.hidden)) or declared
        return replace(shown, sides=declared.sides) if spec.side else shown
    if not seen or dtype.is_complex:
        return Mask(1, 0) if dtype == torch.bool else None
    values = torch.cat([tensor.flatten() for tensor in seen]).double()
    low, high, is_named = float(values.min()), float(values.max()), _NAMES_A_MASK.search(name)
    if not ((values == low) | (values == high)).all():
        return None
    if dtype.is_floating_point and high == 0:
        if low <= _MASKED_BELOW:
            return _padding_of(seen, 0, low) or _scattered(seen, 0, low, is_sure=True)
        is_additive = low == 0 and is_named and _OF_ATTENTION.search(name)
        return Mask.declared(MaskSpec("additive"), dtype) if is_additive else None
    if not {low, high} <= {0, 1}:
        return None
    by_values = high == 1 and (low == 0 or not first) and not _NAMES_NUMBERS.search(name)
    return _binary(seen, name) if dtype == torch.bool or is_named or by_values else None


def _binary(seen: Sequence[Tensor], name: str) -> Mask:
    """The kind of a mask of zeros and ones, in which ones may mark the tokens or the padding."""
    real = int(not _MARKS_PADDING.search(name))
    is_polarity_known = not real or seen[0].dtype != torch.bool or bool(_MARKS_TOKENS.search(name))
    if seen[0].dim() == 0 or (seen[0].dim() == 1 and not _NAMES_A_MASK.search(name)):
        return _scattered(seen, real, 1 - real, is_sure=True)  # Flags, which select rows.
    readings = [mask for each in (real, 1 - real) if (mask := _padding_of(seen, each, 1 - each))]
    if not readings:
        return _scattered(seen, real, 1 - real, is_sure=is_polarity_known)
    if len(readings) == 1 or is_polarity_known:
        return readings[0]
    return replace(max(readings, key=lambda mask: mask.sides == ("right",)), is_sure=False)


def _padding_of(seen: Sequence[Tensor], real: float, hidden: float) -> Mask | None:
    """The padding that the examples show, if each row is one run of tokens with this value."""
    tokens = [tensor == real for tensor in seen if tensor.dim()]
    if not tokens:
        return None
    is_causal = all(map(_is_causal, tokens)) and any(map(_has_triangle, tokens))
    keys = [_keys(each, is_causal) for each in tokens]
    if not is_causal and not all(map(_is_box, tokens, keys)):
        return None
    if not all(_is_one_run(each) for each in keys):
        return None
    ends: dict[Side, int] = {"right": -1, "left": 0}
    sides = tuple(side for side, end in ends.items() if not all(k[:, end].all() for k in keys))
    return Mask(real, hidden, sides or _BOTH_SIDES, _share(keys), is_causal)


def _scattered(seen: Sequence[Tensor], real: float, hidden: float, *, is_sure: bool) -> Mask:
    tokens = [tensor == real for tensor in seen]
    may_be_empty = not all(each.dim() and each.any(-1).all() for each in tokens)
    is_sure = is_sure or any(each.all(-1).any() for each in tokens)
    return Mask(real, hidden, (), _share(tokens) or 0.5, False, is_sure, may_be_empty)


def _share(tokens: Sequence[Tensor]) -> float:
    return float(torch.cat([each.flatten() for each in tokens]).double().mean())


def _keys(tokens: Tensor, is_causal: bool) -> Tensor:
    """For each row, the places that any of its queries sees."""
    rows = len(tokens) if tokens.dim() > 1 + is_causal else 1
    return tokens.reshape(rows, -1, tokens.shape[-1]).any(1)


def _is_one_run(keys: Tensor) -> bool:
    starts = keys[:, 0].long() + (keys[:, 1:] & ~keys[:, :-1]).sum(1)
    return bool((starts == 1).all())


def _is_box(tokens: Tensor, keys: Tensor) -> bool:
    lines = tokens.reshape(len(keys), -1, tokens.shape[-1])
    return torch.equal(lines, keys[:, None] & lines.any(-1, keepdim=True))


def _is_causal(tokens: Tensor) -> bool:
    if tokens.dim() < 2:
        return False
    queries, length = tokens.shape[-2:]
    return torch.equal(tokens, tokens[..., -1:, :].expand_as(tokens).tril(length - queries))


def _has_triangle(tokens: Tensor) -> bool:
    """Whether a mask has enough rows to show a triangle: two may form one by chance."""
    return tokens.shape[-2] > (2 if tokens.dim() == 2 else 1)
