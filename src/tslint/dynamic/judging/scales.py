"""The scale of each output over many inputs, and the channels that have a scale of their own."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from tslint.dynamic.records.artifact import Channels, OutputScale
from tslint.dynamic.runtime import pieces
from tslint.dynamic.runtime.pieces import PerChannel

_APART = 16
"""How many times smaller than all others some channels must be, to be judged apart from them."""
_FEWEST_VALUES = 4
_FEWEST_FOR_A_SPREAD = 32
_MOST_NARROWING = 6
"""Any more, and the last bit of a 16-bit output would be past the tolerance."""
SPREADS = 4
"""The scale of an output is at most this many times the distance between its extremes."""


@dataclass
class _Axis:
    """What each channel of one axis has held."""

    low: Tensor
    high: Tensor
    filled: Tensor
    """How many values were not zero."""
    count: int


@dataclass
class _Output:
    largest: float = 0.0
    low: float = math.inf
    high: float = -math.inf
    count: int = 0
    axes: dict[int, _Axis | None] = field(default_factory=dict)
    """None for an axis whose length differs between inputs."""

    def add(self, output: Tensor) -> None:
        self.largest = max(self.largest, pieces.scale_of(output))
        if not output.is_floating_point() or not output.numel() or not output.dim():
            return
        low, high = PerChannel(output.shape, math.inf), PerChannel(output.shape, -math.inf)
        filled = PerChannel(output.shape)
        for place in pieces.places(output.shape):
            values = pieces.widened(output[place]).nan_to_num(0.0, 0.0, 0.0)
            values = values.masked_fill(values.abs() > 2 * self.largest, 0)  # A mask's filler.
            low.minimum(place, values)
            high.maximum(place, values)
            filled.add(place, values.abs().sign())
        self.low = min(self.low, float(low.axes[0].min()))
        self.high = max(self.high, float(high.axes[0].max()))
        self.count += output.numel()
        for axis, size in enumerate(output.shape):
            new = _Axis(low.axes[axis], high.axes[axis], filled.axes[axis], output.numel() // size)
            self.axes[axis] = _joined(self.axes[axis], new) if axis in self.axes else new


def scales_of(results: Iterable[Sequence[Tensor]]) -> list[OutputScale]:
    outputs: dict[int, _Output] = {}
    for result in results:
        for number, tensor in enumerate(result):
            outputs.setdefault(number, _Output()).add(tensor)
    return list(map(_scale, outputs.values()))


def _scale(output: _Output) -> OutputScale:
    """Flat log-probabilities lie near -log(n), which says nothing of how far apart they are."""
    spread = SPREADS * (output.high - output.low)
    if output.count >= _FEWEST_FOR_A_SPREAD and 0 < spread < output.largest:
        scale = max(spread, output.largest / _MOST_NARROWING)
        return OutputScale(scale, offset=(output.low + output.high) / 2)
    return OutputScale(output.largest, tuple(_small_channels(output)))


def _joined(old: _Axis | None, new: _Axis) -> _Axis | None:
    if old is None or len(old.low) != len(new.low):
        return None
    low, high = torch.minimum(old.low, new.low), torch.maximum(old.high, new.high)
    return _Axis(low, high, old.filled + new.filled, old.count + new.count)


def _small_channels(output: _Output) -> Iterator[Channels]:
    """Groups that are small in size and in spread. A logit that stays near zero is only one."""
    for number, axis in output.axes.items():
        if axis is None or axis.count < _FEWEST_VALUES or _holds_chances(axis):
            continue
        sizes, spreads = torch.maximum(axis.high, -axis.low), axis.high - axis.low
        live = (2 * axis.filled >= axis.count).nonzero()[:, 0]  # A ReLU leaves others nearly dead.
        rising = live[sizes[live].argsort()]
        for cut in (sizes[rising[1:]] >= _APART * sizes[rising[:-1]]).nonzero()[:, 0].tolist():
            small, large = rising[: cut + 1], rising[cut + 1 :]
            if spreads[large].max() >= _APART / 4 * spreads[small].max():
                indices = tuple(small.sort().values.tolist())
                yield Channels(number, len(sizes), indices, float(sizes[small].max()))


def _holds_chances(axis: _Axis) -> bool:
    """Whether the values are probabilities or their logarithms, of which some are always tiny."""
    return bool(axis.high.max() <= 0 or (axis.low.min() >= 0 and axis.high.max() <= 1))
