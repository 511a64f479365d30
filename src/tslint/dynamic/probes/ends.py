"""The sizes at the declared ends of each range, and at the corners where two are large together."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations

from tslint.dynamic.probes.budgets import Budgets
from tslint.dynamic.probes.cost import Cost
from tslint.dynamic.probes.dims import Dim, DimSizes
from tslint.dynamic.probes.limits import Limits, Test

_LARGE_BATCH = 9
_MOST_PAIRS = 10
_MOST_REFUSALS = 3
_NEAR_THE_END = 3
"""How many steps below a refused end are tried, for a model that takes only some sizes."""


@dataclass
class Ends:
    dims: Sequence[Dim]
    limits: Limits
    budgets: Budgets
    accepts: Test
    is_within: Callable[[DimSizes, Cost], bool]
    too_costly: list[Dim] = field(default_factory=list)
    """The dimensions whose declared end is beyond the budget, however small the others are."""
    refused: dict[Dim, DimSizes] = field(default_factory=dict)
    """The input at each declared end that eager mode does not take."""

    def declared(self) -> Iterator[DimSizes]:
        for dim in self.dims:
            if dim.max is not None:
                yield from self._at_the_top(dim)
            if dim.min is not None:
                yield {dim: dim.min}

    def corners(self) -> Iterator[DimSizes]:
        yield from self._lopsided()
        yield from self._large_together()

    def _lopsided(self) -> Iterator[DimSizes]:
        """Each declared end with all else at its least, and the size before it."""
        for dim in (each for each in self.dims if each.max is not None):
            top = self._large(dim)
            for size in (top, dim.nearest(top - dim.step)):
                plan = self._with_small_others({dim: size})[-1]
                if self.is_within(plan, self.budgets.aimed):
                    yield plan

    def _large_together(self) -> Iterator[DimSizes]:
        """All dimensions large at once, or else each pair."""
        large = {dim: size for dim in self.dims if (size := self._large(dim)) > dim.size}
        if len(large) > 2 and self.is_within(large, self._budget(large)) and self.accepts(large):
            yield large
            return
        pairs = sorted(combinations(large, 2), key=lambda pair: sum(d.max is None for d in pair))
        # The search for limits has tried the edge of what two dimensions share.
        pairs = [pair for pair in pairs if not self.limits.share_a_top(*pair)]
        for pair in pairs[:_MOST_PAIRS]:
            yield from self._together({dim: large[dim] for dim in pair})

    def _at_the_top(self, dim: Dim) -> Iterator[DimSizes]:
        top = dim.nearest(dim.max or 0)
        plans = self._with_small_others({dim: top})
        fitting = [plan for plan in plans if self.is_within(plan, self.budgets.aimed)]
        fitting = fitting or [p for p in plans[::-1] if self.is_within(p, self.budgets.end)]
        if not fitting:
            self.too_costly.append(dim)
            yield from self._shrunk({dim: top}, [dim], self.budgets.corner)
        elif plan := next(filter(self.accepts, fitting), None):
            yield plan
        else:
            self.refused[dim] = fitting[-1]
            below = {top - n * dim.step for n in range(1, _NEAR_THE_END + 1)}
            sizes = sorted(map(dim.nearest, below | {math.isqrt(top) ** 2}), reverse=True)
            nearer = ({**fitting[-1], dim: size} for size in sizes)
            yield from filter(None, [next(filter(self.accepts, nearer), None)])

    def _together(self, sizes: DimSizes) -> Iterator[DimSizes]:
        """The corner of two dimensions, or else the largest inputs on the way that are in reach."""
        budget = self._budget(sizes)
        if plan := self._fitted(sizes, budget):
            if self.accepts(plan):
                yield plan
            else:
                yield from self._shrunk(sizes, list(sizes), budget)
            return
        declared = [dim for dim in sizes if dim.max is not None]
        for kept in declared:
            yield from self._shrunk(sizes, [dim for dim in sizes if dim is not kept], budget)
        if len(declared) != 1:
            yield from self._shrunk(sizes, list(sizes), budget)

    def _shrunk(self, sizes: DimSizes, dims: Sequence[Dim], budget: Cost) -> Iterator[DimSizes]:
        """These sizes with `dims` halved until they are in reach, if that leaves them large."""
        refusals = 0
        while refusals < _MOST_REFUSALS:
            halved = {dim: dim.nearest(sizes[dim] // 2) for dim in dims}
            if any(not dim.size < halved[dim] < sizes[dim] for dim in dims):
                return
            sizes = {**sizes, **halved}
            if plan := self._fitted(sizes, budget):
                if self.accepts(plan):
                    yield plan
                    return
                refusals += 1

    def _fitted(self, sizes: DimSizes, budget: Cost) -> DimSizes | None:
        return next((p for p in self._with_small_others(sizes) if self.is_within(p, budget)), None)

    def _with_small_others(self, sizes: DimSizes) -> list[DimSizes]:
        """These sizes with the others as in the example, at 2 (exports may refuse 1), and least."""
        others = [dim for dim in self.dims if dim not in sizes]
        least = {dim: self._least(dim) for dim in others}
        small = {dim: min(dim.size, max(least[dim], dim.nearest(2))) for dim in others}
        plans: list[DimSizes] = []
        for rest in ({dim: dim.allowed_size for dim in others}, small, least):
            plans += [{**rest, **sizes}] * ({**rest, **sizes} not in plans)
        return plans

    def _least(self, dim: Dim) -> int:
        known = self.limits.lowest.get(dim, dim.size if dim.is_spatial else 1)
        return dim.nearest(max(known, 1))

    def _large(self, dim: Dim) -> int:
        usual = max(4 * dim.size + dim.step, _LARGE_BATCH)
        return dim.nearest(self.limits.highest.get(dim) or dim.max or usual)

    def _budget(self, sizes: DimSizes) -> Cost:
        is_declared = any(dim.max is not None for dim in sizes)
        return self.budgets.corner if is_declared else self.budgets.usual
