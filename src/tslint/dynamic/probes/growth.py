"""Foresees the inputs at which an activation, growing faster than they do, fills the memory."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from tslint.dynamic.probes.dims import DimSizes, Shapes, reshaped

Activations = Mapping[str, int]
"""For each operator, the elements of its largest result."""

_MOST_ELEMENTS = 2**27
_SMALL_GROWTH = 4.5
_STEEPEST = 3
"""The highest power of the input's size that an activation is expected to follow."""
_NEARLY_LINEAR = 2
_TRIAL_SHARE = 8
"""A call that is made only to measure growth may use one part in this many of the limit."""


@dataclass
class Growth:
    base: Shapes
    measure: Callable[[Shapes], Activations]
    _measured: dict[Shapes, Activations] = field(default_factory=dict)

    def explodes(self, sizes: DimSizes) -> bool:
        """Whether these sizes would fill the memory, as measured at a few doublings."""
        goal = reshaped(self.base, sizes)
        growth = ratio(self.base, goal)
        if growth <= _SMALL_GROWTH:
            return False
        largest = max(self._at(self.base).values(), default=0)
        limit = max(_MOST_ELEMENTS, _NEARLY_LINEAR * growth * largest)
        if largest * growth**_STEEPEST <= limit:
            return False
        lower, upper = self.base, self._towards(sizes, factor := 2)
        while self._extrapolated(lower, upper, goal) > limit:
            further = self._towards(sizes, factor := 2 * factor)
            if further == upper or self._extrapolated(lower, upper, further) > limit / _TRIAL_SHARE:
                return True
            lower, upper = upper, further
        return False

    def _towards(self, sizes: DimSizes, factor: int) -> Shapes:
        steps = {dim: min(n, dim.nearest(factor * max(dim.size, 1))) for dim, n in sizes.items()}
        return reshaped(self.base, steps)

    def _extrapolated(self, lower: Shapes, upper: Shapes, goal: Shapes) -> float:
        """The largest activation, if each keeps to the power that it followed between the two."""
        before, step = self._at(lower), math.log(max(ratio(lower, upper), 1.01))

        def grown(operator: str, count: int) -> float:
            power = math.log(count / before.get(operator, count)) / step
            return count * math.pow(ratio(upper, goal), min(power, _STEEPEST))

        return max((grown(*each) for each in self._at(upper).items()), default=0)

    def _at(self, shapes: Shapes) -> Activations:
        if shapes not in self._measured:
            self._measured[shapes] = {name: n for name, n in self.measure(shapes).items() if n}
        return self._measured[shapes]


def ratio(before: Shapes, after: Shapes) -> float:
    """How many times as large the input that grows most becomes."""
    pairs = zip(before, after, strict=True)
    return max((math.prod(new) / max(math.prod(old), 1) for old, new in pairs), default=1)
