"""A dimension of the inputs, and the shapes that its sizes give."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from tslint.core.formulas import Formula, solved
from tslint.core.settings import DimBounds

Axis = tuple[int, int]
"""The index of a tensor in `tensors_of(example)`, and one of its axes."""
Shapes = tuple[tuple[int, ...], ...]


@dataclass(frozen=True)
class Dim:
    name: str
    terms: tuple[tuple[Axis, Formula], ...]
    """Each axis that varies with it, and that axis's size. Those that equal it come first."""
    size: int
    """The dimension's size in the first example."""
    label: str
    """The user's name for the dimension, or else an expression for it, such as `x.shape[2]`."""
    rank: int = 0
    """The rank of the first tensor that has this dimension."""
    partners: tuple[tuple[str, int], ...] = ()
    """The other names in its formulas, with their sizes in the first example."""
    min: int | None = None
    max: int | None = None
    step: int = 1
    declared: bool = False
    """Whether the settings name the dimension, or the examples show it to vary."""

    @property
    def axes(self) -> tuple[Axis, ...]:
        return tuple(axis for axis, _ in self.terms)

    @property
    def is_pinned(self) -> bool:
        return self.min is not None and self.min == self.max

    @property
    def is_batch(self) -> bool:
        if any(len(formula.names) > 1 and "+" in formula.text for _, formula in self.terms):
            return False
        return self.name == "batch" or (self.axes[0][1] == 0 and (self.size <= 4 or self.rank >= 4))

    @property
    def is_spatial(self) -> bool:
        return all(axis >= 2 for _, axis in self.axes) and self.rank >= 4

    @property
    def is_unit(self) -> bool:
        """Whether the dimension counts groups of rows, as `users` does in `5*users`."""
        multiples = (each for _, each in self.terms if len(each.names) == 1 and "*" in each.text)
        return any(multiples) and not self.is_spatial

    @property
    def may_be_empty(self) -> bool:
        """Whether a size of 0 is plausible, as for a list of boxes but not a batch of images."""
        counts_rows = self.rank <= 3 and self.axes[0][1] == max(self.rank - 2, 0)
        return counts_rows and not self.min and self.name != "batch"

    @property
    def bounds(self) -> DimBounds:
        return DimBounds(self.min, self.max, self.step)

    @property
    def allowed_size(self) -> int:
        """The example's size, or the nearest to it if the bounds rule it out."""
        return self.size if self.bounds.allows(self.size, self.size) else self.nearest(self.size)

    def is_served(self, size: int) -> bool:
        """Whether a size is plausible in use. An image one pixel high is not, unless declared."""
        return size > 1 or not self.is_spatial or self.min is not None

    def nearest(self, size: float) -> int:
        return self.bounds.nearest(size, self.size)

    def bounded(self, bounds: DimBounds | None) -> "Dim":
        if bounds is None:
            return self
        return replace(self, min=bounds.min, max=bounds.max, step=bounds.step or 1, declared=True)


DimSizes = Mapping[Dim, int]
"""Sizes for some dimensions. The others stay as in the first example."""


def dims_of(formulas: Mapping[Axis, Formula], base: Shapes, tensors: Sequence[str]) -> list[Dim]:
    """A dimension for each name in the formulas. `tensors` are the names of the inputs."""
    sizes = solved((formula, base[tensor][axis]) for (tensor, axis), formula in formulas.items())
    dims = []
    for name in dict.fromkeys(name for formula in formulas.values() for name in formula.names):
        own = (term for term in formulas.items() if name in term[1].names)
        terms = tuple(sorted(own, key=lambda term: (not term[1].is_name, term[0])))
        others = sorted({other for _, formula in terms for other in formula.names} - {name})
        tensor, axis = terms[0][0]
        label = f"{tensors[tensor]}.shape[{axis}]" if name == name_for((tensor, axis)) else name
        partners = tuple((other, sizes[other]) for other in others)
        dims.append(Dim(name, terms, sizes[name], label, len(base[tensor]), partners))
    return dims


def name_for(axis: Axis) -> str:
    """A name for a dimension that the user did not name."""
    return f"input{axis[0]}_dim{axis[1]}"


def reshaped(base: Shapes, sizes: DimSizes) -> Shapes:
    shapes = [list(shape) for shape in base]
    named = {name: size for dim in sizes for name, size in dim.partners}
    named |= {dim.name: size for dim, size in sizes.items()}
    for dim in sizes:
        for (tensor, axis), formula in dim.terms:
            shapes[tensor][axis] = max(formula.at(named), 0)
    return tuple(map(tuple, shapes))


def axis_sizes(dims: Sequence[Dim], sizes: Mapping[str, int]) -> dict[Axis, int]:
    """The size of each axis that varies, when the dimensions have these sizes."""
    named = {name: size for dim in dims for name, size in dim.partners} | dict(sizes)
    return {axis: formula.at(named) for dim in dims for axis, formula in dim.terms}


def sizes_in(shapes: Shapes, dims: Iterable[Dim]) -> dict[str, int]:
    """The size of each dimension in these shapes: the inverse of `reshaped`."""
    dims = list(dims)
    names = {dim.name for dim in dims}
    pinned = {name: size for dim in dims for name, size in dim.partners if name not in names}
    axes = ((formula, shapes[t][axis]) for dim in dims for (t, axis), formula in dim.terms)
    sizes = solved(axes, pinned)
    return {dim.name: sizes[dim.name] for dim in dims}


def as_declared(condition: str, dims: Sequence[Dim]) -> str:
    """The condition, with each sum of two dimensions in the order that the user declared."""
    labels = {dim.name: dim.label for dim in dims}
    for formula in dict.fromkeys(each for dim in dims for _, each in dim.terms):
        parts = formula.spelt(labels).split(" + ")
        turned = re.escape(" + ".join(reversed(parts)))
        if len(parts) == 2:
            condition = re.sub(rf"^{turned}(?= [<>=!])", " + ".join(parts), condition)
    return condition
