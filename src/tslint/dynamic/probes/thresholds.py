"""Inputs at the numbers that a file compares something with, which its model's code may lack."""

import math
from collections.abc import Collection, Iterator
from functools import partial

import torch
from torch import Tensor

from tslint.dynamic.probes.planner import ProbePlanner
from tslint.dynamic.probes.values import ValueSource
from tslint.dynamic.records.example import Example

_MOST_THRESHOLDS = 8
_USUAL = frozenset({-1, 0, 1})
"""Numbers that every graph tests shapes and masks against, and that other probes cover."""


def at_thresholds(planner: ProbePlanner, thresholds: Collection[float]) -> Iterator[Example]:
    """Each number as the size of each dimension and as a value, and what lies next to it."""
    numbers = sorted((n for n in {*thresholds} - _USUAL if math.isfinite(n)), key=abs)
    for number in numbers[:_MOST_THRESHOLDS]:
        wording = f"values of about {number:g}"
        yield from filter(None, [planner.varied(wording, partial(_planted, number))])
        for dim in planner.dims if number > 1 and float(number).is_integer() else ():
            sizes = {dim.nearest(number), dim.nearest(number + dim.step)}
            near = (n for n in sorted(sizes) if abs(n - number) <= 2 * dim.step)
            plans = ({dim: size} for size in near if dim.is_served(size))
            yield from (planner.resized(p) for p in plans if planner.affordable(p, aimed=True))


def _planted(number: float, source: ValueSource, tensor: Tensor) -> Tensor:
    if source.mask or source.lengths or source.descends or source.dtype.is_complex:
        return tensor
    step = 1e-4 * abs(number) if source.is_continuous else 1
    low, high = source.bounds or (source.low, source.high)
    is_open = source.is_continuous and not source.bounds and abs(number) < 1e4
    near = [n for n in (number, number + step, number - step) if is_open or low <= n <= high]
    changed = tensor.flatten().clone()
    changed[: len(near)] = torch.tensor(near[: len(changed)], dtype=torch.float64).to(changed)
    return changed.view(tensor.shape)
