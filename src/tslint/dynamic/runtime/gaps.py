"""The gaps between two tensors of one shape, and which of them rounding does not explain.

An element is held to three scales: the tensor's, its channel's and its own. Scores of 0.01 may
share a tensor with boxes of 640 pixels, and would never be compared on the first alone.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from tslint.dynamic.runtime import pieces
from tslint.dynamic.runtime.pieces import PerChannel, Place

_ROUNDING = {torch.float64: 1e-9, torch.float16: 2e-3, torch.bfloat16: 2e-2}
_DEFAULT_ROUNDING = 1e-5
"""The error allowed anywhere, as a share of the output's largest value."""
_ELEMENT_FACTOR = 10
"""The further error allowed for an element, in roundings of its own value."""
_CHANNEL_FACTOR = 100
"""The error allowed in a channel, in roundings of its largest value."""
_FEWEST_IN_A_CHANNEL = 4
_ERROR_FACTOR = 4
"""How many times as large as a known rounding error another may be."""
_ERROR_SPREAD = 4
"""How many elements of an output each of eager mode's rounding errors can excuse."""


@dataclass(frozen=True)
class Piece:
    place: Place
    sizes: Tensor
    """The magnitudes of eager mode's values, or 0 where they are not finite."""
    gaps: Tensor
    """Infinite where the two sides differ and either is not finite."""


def pieces_of(wanted: Tensor, got: Tensor) -> Iterator[Piece]:
    wanted, got = pieces.real(wanted), pieces.real(got)
    for place in pieces.places(wanted.shape):
        own, theirs = pieces.widened(wanted[place]), pieces.widened(got[place])
        gaps, sizes = (own - theirs).abs(), own.abs()
        if not gaps.sum().isfinite():
            alike = (own == theirs) | (own.isnan() & theirs.isnan())
            gaps = gaps.nan_to_num(math.inf, math.inf).masked_fill(alike, 0)
            sizes = sizes.nan_to_num(0.0, 0.0)
        yield Piece(place, sizes, gaps)


@dataclass(frozen=True)
class Excess:
    """The worst of what rounding does not explain."""

    gap: float
    reach: float
    """The largest of eager mode's values on whose scale the gap was judged."""


class Gaps:
    def __init__(self, wanted: Tensor, got: Tensor, slack: float) -> None:
        self._wanted, self._got = wanted, got
        self._rounding = rounding = slack * max(_rounding(wanted), _rounding(got))
        self.scale = pieces.scale_of(wanted)
        # A runtime's sigmoid or erf is right to an epsilon of 1, and not of a result near zero.
        self._floor = rounding * (self.scale / 1000 + min(self.scale, 1) / 100)
        self._shape = pieces.real(wanted).shape
        self._reach, self._filled = PerChannel(self._shape), PerChannel(self._shape)
        self.largest = self._harmless = 0.0
        for piece in pieces_of(wanted, got):
            self.largest = max(self.largest, float(piece.gaps.max()))
            is_large = piece.gaps > rounding * _ELEMENT_FACTOR * piece.sizes
            self._harmless = max(self._harmless, float(piece.gaps.masked_fill(is_large, 0).max()))
            self._reach.maximum(piece.place, piece.sizes)
            self._filled.add(piece.place, piece.sizes.sign())

    def excess(self, errors: Tensor | None = None) -> Excess | None:
        """`errors` are those of eager mode's own rounding, for each element."""
        if self.largest <= self._floor:
            return None
        channels = self._channel_limits(errors)
        beyond, in_channels, gap, reach = [], False, 0.0, 0.0
        for piece in pieces_of(self._wanted, self._got):
            over = piece.gaps - self._element_limits(piece)
            is_over = over > 0
            in_channel = piece.gaps > pieces.least_at(piece.place, channels)
            if (wrong := is_over | in_channel).any():
                beyond += [over[is_over]] if errors is not None else []
                in_channels = in_channels or bool(in_channel.any())
                gap = max(gap, float(piece.gaps[wrong].max()))
                reach = max(reach, float(piece.sizes[wrong].max()))
        if not gap or (errors is not None and not in_channels and _is_within(beyond, errors)):
            return None
        return Excess(gap, self.scale if gap > self._rounding * self.scale else reach)

    def differing(self) -> Tensor:
        """True for each element that is beyond its limits."""
        wrong, channels = torch.zeros(self._shape, dtype=torch.bool), self._channel_limits(None)
        for piece in pieces_of(self._wanted, self._got):
            in_channel = piece.gaps > pieces.least_at(piece.place, channels)
            wrong[piece.place] = in_channel | (piece.gaps > self._element_limits(piece))
        return wrong if self._wanted.dim() else wrong.any()

    def _element_limits(self, piece: Piece) -> Tensor:
        """A value near zero may be as far off as the others are, since its terms cancel."""
        anywhere = max(self._floor, _ERROR_FACTOR * self._harmless)
        own = self._rounding * _ELEMENT_FACTOR * piece.sizes
        return own + min(anywhere, self._rounding * self.scale)

    def _channel_limits(self, errors: Tensor | None) -> list[Tensor]:
        """The limit in each channel. One that is mostly zeros, as after a ReLU, has no scale."""
        known = PerChannel(self._shape)
        if errors is not None and errors.numel() == self._shape.numel():
            for place, sizes in pieces.magnitudes(errors.reshape(self._shape)):
                known.maximum(place, _ERROR_FACTOR * _ERROR_SPREAD * sizes)
        limits = []
        for reach, filled, own in zip(self._reach.axes, self._filled.axes, known.axes, strict=True):
            fewest = max(_FEWEST_IN_A_CHANNEL, self._shape.numel() / len(reach) / 2)
            limit = self._rounding * _CHANNEL_FACTOR * reach + self._floor + own
            is_own = (filled >= fewest) & (_CHANNEL_FACTOR * reach < reach.max())
            limits.append(limit.masked_fill(~is_own, math.inf))
        return limits


def _is_within(excesses: list[Tensor], errors: Tensor) -> bool:
    """Whether rounding errors cover the gaps, matched by rank, as each runtime rounds elsewhere.

    That way a few ill-conditioned elements do not excuse a fault in all the others.
    """
    gaps = torch.cat(excesses).to(errors.device)
    ranks = torch.arange(len(gaps), device=errors.device) // _ERROR_SPREAD
    if errors.numel() <= ranks[-1]:
        return False
    largest = errors.flatten().topk(int(ranks[-1]) + 1).values
    return bool((gaps.sort(descending=True).values <= _ERROR_FACTOR * largest[ranks]).all())


def _rounding(tensor: Tensor) -> float:
    if tensor.is_floating_point() or tensor.is_complex():
        return _ROUNDING.get(tensor.dtype, _DEFAULT_ROUNDING)
    return 0.0
