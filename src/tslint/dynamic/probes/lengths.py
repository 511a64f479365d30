"""Inputs that hold the length of each row of a padded batch, and so follow its size."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from torch import Tensor, iinfo

from tslint.dynamic.probes.dims import Axis, Shapes

_NAMES_LENGTHS = re.compile(r"len(gth)?s?[\W\d]*$", re.I)


@dataclass(frozen=True)
class Lengths:
    axis: Axis
    """The axis that is padded."""
    size: int
    """The size of the padded axis in the first example."""
    is_tight: bool
    """Whether the longest row fills the padded axis in every example."""

    def scaled(self, lengths: Tensor, shapes: Shapes) -> Tensor:
        size = shapes[self.axis[0]][self.axis[1]]
        scaled = (lengths.long() * size // self.size).to(lengths.dtype)
        if size > self.size and scaled.numel():
            # A long axis shows little if no row reaches its end. The last place may be reserved.
            scaled[scaled.argmax()] = min(size - 1, iinfo(scaled.dtype).max)
        return self.fitted(scaled, shapes)

    def fitted(self, lengths: Tensor, shapes: Shapes) -> Tensor:
        size = shapes[self.axis[0]][self.axis[1]]
        lengths = lengths.clamp(1, size)
        if self.is_tight and lengths.numel():
            lengths[lengths.argmax()] = size
        return lengths


def recognised(seen: Sequence[Tensor], name: str, examples: Sequence[Shapes]) -> Lengths | None:
    """The axis whose lengths an input holds, if any. `seen` is that input in each example."""
    if any(each.dim() != 1 or not len(each) or each.is_floating_point() for each in seen):
        return None
    ranks = {tuple(map(len, shapes)) for shapes in examples}
    is_named = _NAMES_LENGTHS.search(name)
    if len(ranks) > 1 or seen[0].is_complex() or any(each.min() < (not is_named) for each in seen):
        return None
    longest = [int(each.max()) for each in seen]
    sizes = {
        (tensor, axis): [shapes[tensor][axis] for shapes in examples]
        for tensor, shape in enumerate(examples[0])
        for axis in range(len(shape))
        if len(seen[0]) in shape[:2] and axis != shape.index(len(seen[0]))
    }
    if not is_named and len(set(longest)) == 1:
        return None
    fitting = [
        axis
        for axis, found in sizes.items()
        if found == longest or (is_named and all(map(int.__le__, longest, found)))
    ]
    axis = min(fitting, key=sizes.__getitem__, default=None)
    return None if axis is None else Lengths(axis, sizes[axis][0], sizes[axis] == longest)
