"""Finds which axes of the inputs vary, and how their sizes are related."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, combinations, islice, product

from tslint.core.formulas import Formula, formula_of, solved
from tslint.dynamic.probes.dims import Axis, Dim, Shapes, dims_of, name_for, reshaped
from tslint.dynamic.probes.landmarks import grid_sides
from tslint.dynamic.probes.relations import History, fitting
from tslint.dynamic.records.subject import Subject, TensorSpec

Group = tuple[Axis, ...]

_MOST_GROUPS = 24
_MOST_HYPOTHESES = 16
_FEW_AXES = 4
_ENOUGH_EXAMPLES = 3
"""Examples needed to trust a relation. With fewer, sizes are often in proportion by chance."""


@dataclass
class Explorer:
    subject: Subject
    examples: Sequence[Shapes]
    tensors: Sequence[str]
    """The names of the inputs."""
    accepts: Callable[[Shapes], bool]

    @property
    def base(self) -> Shapes:
        return self.examples[0]

    def given(self) -> list[Dim]:
        """The dimensions that the settings name, then those that differ between the examples."""
        dims = self._dims(self._declared()) + self._dims(self._shown_by_examples())
        return [replace(dim, declared=True) for dim in dims]

    def explored(self) -> list[Dim]:
        """The given dimensions and all other axes that eager mode lets vary, each with its step."""
        dims = [self._with_step(dim) or dim for dim in self.given()]
        taken = {axis for dim in dims for axis in dim.axes}
        free = [a for a in self._undeclared() if a not in taken and not self._is_colour(a)]
        for formulas in islice(self._hypotheses(free), _MOST_HYPOTHESES):
            if taken.isdisjoint(formulas) and (related := self._confirmed(formulas)):
                dims += related
                taken.update(formulas)
        dims += self._among([axis for axis in free if axis not in taken], set())
        taken = {axis for dim in dims for axis in dim.axes}
        dims += self._broadcast_batch([axis for axis in free if axis not in taken])
        return sorted(dims, key=lambda dim: dim.axes)

    def _broadcast_batch(self, free: list[Axis]) -> list[Dim]:
        """Axes that look like the batch and take one other size: 1, at which most files serve."""
        rows = self.base[0][:1] if self.base else ()
        group = tuple(axis for axis in free if axis[1] == 0 and (self._size(axis),) == rows)
        if not group or (dim := self._in_proportion(group)).declared or dim.size < 2:
            return []
        is_taken = self.accepts(reshaped(self.base, {dim: 1}))
        return [replace(dim, min=1, max=dim.size, step=dim.size - 1)] * is_taken

    def _among(self, free: list[Axis], tried: set[Group]) -> list[Dim]:
        dims, taken = list[Dim](), set[Axis]()
        for group in (each for each in self._groups(free) if each not in tried):
            tried.add(group)
            if taken.isdisjoint(group) and (dim := self._with_step(self._in_proportion(group))):
                dims.append(dim)
                taken.update(group)
        # Many axes of one size have too many subsets to try, but those that are left may not.
        left = [axis for axis in free if axis not in taken]
        return dims + self._among(left, tried) if dims else dims

    def _declared(self) -> dict[Axis, Formula]:
        """The formula of each declared axis. One name in a script may cover several sizes."""
        formulas = {
            (tensor, axis): formula_of(text)
            for tensor, spec in enumerate(self.subject.specs[: len(self.base)])
            for axis, text in enumerate((spec.dims or ())[: len(self.base[tensor])])
            if text is not None
        }
        rising = sorted(formulas, key=self._size)
        sizes = solved((formulas[axis], self._size(axis)) for axis in rising)
        for axis, formula in formulas.items():
            if formula.is_name:
                ratio = self._size(axis) // (sizes[formula.text] or 1)
                formulas[axis] = formula_of(f"{ratio}*{formula.text}") if ratio > 1 else formula
            elif not sizes.keys() >= {*formula.names} or formula.at(sizes) != self._size(axis):
                formulas[axis] = Formula.named(re.sub(r"\W", "_", formula.text))
        return formulas

    def _dims(self, formulas: Mapping[Axis, Formula]) -> list[Dim]:
        bounds = self.subject.bounds
        dims = dims_of(formulas, self.base, self.tensors)
        return [dim.bounded(bounds.get(dim.label)) for dim in dims]

    def _size(self, axis: Axis) -> int:
        return self.base[axis[0]][axis[1]]

    def _from_end(self, axis: Axis) -> int:
        return len(self.base[axis[0]]) - axis[1]

    def _undeclared(self) -> Iterator[Axis]:
        specs = self.subject.specs
        for tensor, shape in enumerate(self.base):
            spec = specs[tensor] if tensor < len(specs) else TensorSpec()
            if spec.dims is None:
                fixed = {axis % len(shape) for axis in spec.fixed if shape}
                yield from ((tensor, axis) for axis in range(len(shape)) if axis not in fixed)

    def _is_colour(self, axis: Axis) -> bool:
        """Whether an axis holds an image's colour channels, which nobody varies in use."""
        shape = self.base[axis[0]]
        return len(shape) == 4 and axis[1] == 1 and shape[1] in (1, 3)

    def _shown_by_examples(self) -> dict[Axis, Formula]:
        ranks = list(map(len, self.base))
        alike = list(dict.fromkeys(each for each in self.examples if list(map(len, each)) == ranks))
        groups: dict[History, list[Axis]] = {}
        for tensor, axis in self._undeclared():
            history = tuple(shapes[tensor][axis] for shapes in alike)
            if len(set(history)) > 1:
                groups.setdefault(history, []).append((tensor, axis))
        formulas = {axis: Formula.named(name_for(g[0])) for g in groups.values() for axis in g}
        roots = dict(groups)
        # The largest first: a sum or a multiple is exact, where a half has lost its remainder.
        for history in sorted(groups, key=sum, reverse=True):
            axes, name = groups[history], name_for(groups[history][0])
            if any(name in each.names and not each.is_name for each in formulas.values()):
                continue
            own = {tensor for tensor, _ in axes}
            others = {name_for(g[0]): h for h, g in roots.items() if {t for t, _ in g} - own}
            formula = next(fitting(history, others), None)
            if formula and self._is_real_relation(axes, formula, alike):
                formulas |= dict.fromkeys(axes, formula)
                del roots[history]
        return formulas

    def _is_real_relation(
        self, axes: Sequence[Axis], formula: Formula, seen: Sequence[Shapes]
    ) -> bool:
        """Whether a relation is real: many examples keep it, or eager mode rejects two mixed."""
        is_sum = len(formula.names) > 1 and all(axis for _, axis in axes)
        if len(seen) >= _ENOUGH_EXAMPLES or is_sum:
            return True

        def mixed(one: Shapes, other: Shapes) -> Shapes:
            return tuple(
                tuple(other[t][axis] if (t, axis) in axes else n for axis, n in enumerate(shape))
                for t, shape in enumerate(one)
            )

        return not (self.accepts(mixed(*seen)) and self.accepts(mixed(*seen[::-1])))

    def _hypotheses(self, free: list[Axis]) -> Iterator[dict[Axis, Formula]]:
        """Relations between the tensors that the first example's sizes happen to fit."""
        groups = [group for group in self._alike(free) if self._size(group[0])]

        def apart(*parts: Group) -> bool:
            tensors = [{tensor for tensor, _ in part} for part in parts]
            return all(one.isdisjoint(other) for one, other in combinations(tensors, 2))

        def aligned(one: Group, other: Group) -> bool:
            pairs = product(one, other)
            return any(a[1] == b[1] or self._from_end(a) == self._from_end(b) for a, b in pairs)

        sums = product(groups, combinations(groups, 2))
        multiples = (
            (whole, (part,)) for whole, part in product(groups, groups) if aligned(whole, part)
        )
        for whole, parts in chain(sums, multiples):
            total, sizes = self._size(whole[0]), [self._size(part[0]) for part in parts]
            is_possible = total == sum(sizes) if len(parts) > 1 else total > sizes[0]
            if is_possible and apart(whole, *parts):
                names = [name_for(part[0]) for part in parts]
                own = {a: Formula.named(name_for(part[0])) for part in parts for a in part}
                for formula in fitting((total,), dict(zip(names, zip(sizes), strict=True))):
                    if len(formula.names) == len(parts):
                        yield own | dict.fromkeys(whole, formula)

    def _alike(self, free: list[Axis]) -> list[Group]:
        """Axes of one size, at the same place in their tensors or anywhere."""
        groups: list[Group] = []
        for size in dict.fromkeys(map(self._size, free)):
            equal = [axis for axis in free if self._size(axis) == size]
            for axis in equal:
                place = axis[1], self._from_end(axis)
                groups.append(tuple(a for a in equal if (a[1], self._from_end(a)) == place))
                groups.append(tuple(a for a in equal if a[1] == axis[1]))
            # A cache may happen to be as long as the new tokens.
            groups += [tuple(equal), *(zip(equal) if len(equal) <= _FEW_AXES else ())]
        return [g for g in dict.fromkeys(groups) if len({tensor for tensor, _ in g}) == len(g)]

    def _confirmed(self, formulas: Mapping[Axis, Formula]) -> list[Dim]:
        """The dimensions, if eager mode lets each grow with the derived axes and not without."""
        dims = self._dims(formulas)
        for dim in dims:
            alone = replace(dim, terms=tuple(term for term in dim.terms if term[1].is_name))
            if self.accepts(reshaped(self.base, {alone: 2 * dim.size})):
                return []
            if not self.accepts(reshaped(self.base, {dim: 2 * dim.size})):
                return []
        return [self._with_step(dim) or dim for dim in dims]

    def _in_proportion(self, group: Group) -> Dim:
        least = min(group, key=self._size)
        name, size = name_for(least), self._size(least)
        ratios = {axis: self._size(axis) // size if size else 1 for axis in group}
        (dim,) = self._dims(
            {axis: formula_of(f"{n}*{name}" if n > 1 else name) for axis, n in ratios.items()}
        )
        return dim

    def _groups(self, free: list[Axis]) -> Iterator[Group]:
        """Sets of axes that might vary as one, the likeliest first."""
        size, from_end = self._size, self._from_end
        if not free:
            return
        # Tried alone, one input's batch would often pass by broadcasting.
        leading = tuple(axis for axis in free if axis[1] == 0 and size(axis) == size(free[0]))
        leading = tuple(axis for axis in leading if not self._takes_only_multiples(axis))
        groups = [leading, *((axis,) for axis in free)]
        for length in dict.fromkeys(map(size, free)):
            equal = [axis for axis in free if size(axis) == length]
            groups += [tuple(a for a in equal if from_end(a) == from_end(b)) for b in equal]
            subsets = (c for n in range(2, len(equal) + 1) for c in combinations(equal, n))
            groups += [
                *islice(subsets, _MOST_GROUPS),
                tuple(a for a in equal if a[1]),
                tuple(equal),
            ]
        for position in (1, 2, 3):  # The levels of a pyramid.
            levels = tuple(a for a in free if from_end(a) == position and a[1] and size(a))
            if levels and all(size(axis) % min(map(size, levels)) == 0 for axis in levels):
                groups.append(levels)
        yield from (group for group in dict.fromkeys(groups) if group)

    def _takes_only_multiples(self, axis: Axis) -> bool:
        """Whether an axis counts groups of another's rows, as windows do those of their masks."""
        dim, size = self._in_proportion((axis,)), self._size(axis)
        sizes = (2 * size, size + 1) if size > 1 and len(self.base) > 1 else ()
        return [self.accepts(reshaped(self.base, {dim: n})) for n in sizes] == [True, False]

    def _with_step(self, dim: Dim) -> Dim | None:
        """The dimension with the smallest step that eager mode takes, or None if it takes none."""

        def takes(size: int) -> bool:
            fits = size != dim.size and dim.nearest(size) == size
            return fits and self.accepts(reshaped(self.base, {dim: size}))

        size = dim.size
        if dim.allowed_size != size:
            return dim if self._with_step(replace(dim, min=None, max=None, step=1)) else None
        if dim.is_pinned or takes(size + dim.step):
            return dim
        tries = (2 * size, size // 2, size - dim.step, 4 * size if size <= 1024 else 0)
        if not any(map(takes, tries)):
            steps = [step for step in _steps_to_squares(size) if takes(size + step)]
            return replace(dim, step=steps[0]) if steps else None
        if dim.step > 1:
            return dim
        steps = [2**n for n in range(1, 10) if 2**n < size]
        for step in sorted(steps + [n for n in (3, 7, 14) if size % n == 0]):
            if takes(size + step):
                return replace(dim, step=step)
        return replace(dim, step=size) if takes(2 * size) and not takes(size // 2) else dim


def _steps_to_squares(size: int) -> Iterator[int]:
    """Tokens often stand for a square grid of patches, after a few special ones."""
    for side in grid_sides(size):
        yield from (larger**2 - side**2 for larger in (side + 1, side + 2, 2 * side))
