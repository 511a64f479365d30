"""Which axes of the inputs vary, and which must vary together."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice

from tslint.core.settings import DimBounds
from tslint.dynamic.subject import Subject, TensorSpec

Axis = tuple[int, int]
"""The index of a tensor in `tensors_of(example)`, and one of its axes."""
Shapes = tuple[tuple[int, ...], ...]
Accepts = Callable[[Shapes], bool]

_MOST_GROUPS = 24


@dataclass(frozen=True)
class Dim:
    name: str
    axes: tuple[Axis, ...]
    size: int
    """In the first example. Axes that are a multiple of it there stay that multiple."""
    min: int | None = None
    max: int | None = None
    step: int = 1
    declared: bool = False
    """Named in the settings, or seen to vary in the examples."""
    rank: int = 0
    """Of the first tensor that has it."""

    @property
    def is_batch(self) -> bool:
        return self.name == "batch" or (self.axes[0][1] == 0 and (self.size <= 4 or self.rank >= 4))

    @property
    def is_spatial(self) -> bool:
        return all(axis >= 2 for _, axis in self.axes) and self.rank >= 4

    @property
    def may_be_empty(self) -> bool:
        """Like the rows of a list of boxes, and unlike a batch of images."""
        counts_rows = self.rank <= 3 and self.axes[0][1] == max(self.rank - 2, 0)
        return counts_rows and not self.min and self.name != "batch"

    def is_served(self, size: int) -> bool:
        """Nobody serves an image one pixel high, unless the bounds say so."""
        return size > 1 or not self.is_spatial or self.min is not None

    def nearest(self, size: float) -> int:
        """The closest size that the bounds allow, a whole number of steps from the example's."""
        steps = round((size - self.size) / self.step)
        steps = max(steps, -((self.size - max(self.min or 1, 1)) // self.step))
        if self.max is not None:
            steps = min(steps, (self.max - self.size) // self.step)
        return self.size + steps * self.step


def reshaped(base: Shapes, sizes: Mapping[Dim, int]) -> Shapes:
    shapes = [list(shape) for shape in base]
    for dim, size in sizes.items():
        for tensor, axis in dim.axes:
            shapes[tensor][axis] = size * (base[tensor][axis] // dim.size if dim.size else 1)
    return tuple(map(tuple, shapes))


def declared_dims(subject: Subject, examples: Sequence[Shapes]) -> list[Dim]:
    """The dimensions that the settings name, then those that differ between the examples."""
    base = examples[0]
    named: dict[str, list[Axis]] = {}
    for tensor, spec in enumerate(subject.specs[: len(base)]):
        for axis, name in enumerate((spec.dims or ())[: len(base[tensor])]):
            if name is not None:
                named.setdefault(name, []).append((tensor, axis))
    dims = []
    for name, axes in named.items():
        bounds = subject.bounds.get(name, DimBounds())
        if bounds.min is None or bounds.min != bounds.max:
            dim = replace(_dim(axes, base), name=name, declared=True)
            dims.append(replace(dim, min=bounds.min, max=bounds.max, step=bounds.step or 1))
    alike = [shapes for shapes in examples if list(map(len, shapes)) == list(map(len, base))]
    by_history: dict[tuple[int, ...], list[Axis]] = {}
    for tensor, axis in _undeclared(subject, base):
        history = tuple(shapes[tensor][axis] for shapes in alike)
        if len(set(history)) > 1:
            by_history.setdefault(history, []).append((tensor, axis))
    return dims + [replace(_dim(axes, base), declared=True) for axes in by_history.values()]


def explored_dims(subject: Subject, base: Shapes, known: list[Dim], accepts: Accepts) -> list[Dim]:
    """Add the undeclared axes that eager mode lets vary, and learn every dimension's step."""
    taken = {axis for dim in known for axis in dim.axes}
    free = [a for a in _undeclared(subject, base) if a not in taken and not _is_colour(a, base)]
    dims = [_with_step(dim, base, accepts) or dim for dim in known]
    for group in _groups(free, base):
        if taken.isdisjoint(group) and (dim := _with_step(_dim(group, base), base, accepts)):
            dims.append(dim)
            taken.update(group)
    return sorted(dims, key=lambda dim: dim.axes)


def _undeclared(subject: Subject, base: Shapes) -> Iterator[Axis]:
    for tensor, shape in enumerate(base):
        spec = subject.specs[tensor] if tensor < len(subject.specs) else TensorSpec()
        if spec.dims is None:
            fixed = {axis % len(shape) for axis in spec.fixed if shape}
            yield from ((tensor, axis) for axis in range(len(shape)) if axis not in fixed)


def _is_colour(axis: Axis, base: Shapes) -> bool:
    """Nobody serves an image model with another number of channels, even if it would run."""
    shape = base[axis[0]]
    return len(shape) == 4 and axis[1] == 1 and shape[1] in (1, 3)


def _dim(axes: Sequence[Axis], base: Shapes) -> Dim:
    tensor, axis = axes[0]
    size = min(base[t][a] for t, a in axes)
    return Dim(f"input{tensor}_dim{axis}", tuple(axes), size, rank=len(base[tensor]))


def _groups(free: list[Axis], base: Shapes) -> Iterator[tuple[Axis, ...]]:
    """Sets of axes that might vary as one, the likeliest first."""

    def size(axis: Axis) -> int:
        return base[axis[0]][axis[1]]

    def from_end(axis: Axis) -> int:
        return len(base[axis[0]]) - axis[1]

    if not free:
        return
    # Tried alone, one input's batch would often pass by broadcasting.
    leading = tuple(axis for axis in free if axis[1] == 0 and size(axis) == size(free[0]))
    groups = [leading, *((axis,) for axis in free)]
    for length in dict.fromkeys(map(size, free)):
        equal = [axis for axis in free if size(axis) == length]
        groups += [tuple(a for a in equal if from_end(a) == from_end(b)) for b in equal]
        subsets = (c for n in range(2, len(equal) + 1) for c in combinations(equal, n))
        groups += [*islice(subsets, _MOST_GROUPS), tuple(a for a in equal if a[1]), tuple(equal)]
    for position in (1, 2, 3):  # The levels of a pyramid.
        levels = tuple(
            axis for axis in free if from_end(axis) == position and axis[1] and size(axis)
        )
        if levels and all(size(axis) % min(map(size, levels)) == 0 for axis in levels):
            groups.append(levels)
    yield from (group for group in dict.fromkeys(groups) if group)


def _with_step(dim: Dim, base: Shapes, accepts: Accepts) -> Dim | None:
    """The dimension with the smallest step that eager mode takes, or None if it takes none."""

    def takes(size: int) -> bool:
        fits = size != dim.size and dim.nearest(size) == size
        return fits and accepts(reshaped(base, {dim: size}))

    size = dim.size
    if takes(size + dim.step):
        return dim
    if not any(map(takes, (2 * size, size // 2, size - dim.step, 4 * size if size <= 1024 else 0))):
        steps = [step for step in _steps_to_squares(size) if takes(size + step)]
        return replace(dim, step=steps[0]) if steps else None
    if dim.step > 1:
        return dim
    steps = [2**n for n in range(1, 10) if 2**n < size] + [n for n in (3, 7, 14) if size % n == 0]
    for step in sorted(steps):
        if takes(size + step):
            return replace(dim, step=step)
    return replace(dim, step=size) if takes(2 * size) and not takes(size // 2) else dim


def _steps_to_squares(size: int) -> Iterator[int]:
    """Tokens often stand for a square grid of patches, after a few special ones."""
    for special in (0, 1, 2, 5):
        side = math.isqrt(max(size - special, 0))
        if side > 1 and side * side + special == size:
            yield from (larger**2 - side**2 for larger in (side + 1, side + 2, 2 * side))
