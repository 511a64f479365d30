"""Finds the smallest and the largest sizes that eager mode has an answer for."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import combinations, product

from tslint.dynamic.probes.dims import Dim, DimSizes
from tslint.dynamic.probes.landmarks import RESERVED_ROWS

Test = Callable[[DimSizes], bool]


@dataclass(frozen=True)
class SumLimit:
    """A limit that two dimensions share, as a cache and the new tokens share a table."""

    dims: tuple[Dim, Dim]
    total: int
    is_upper: bool

    def __str__(self) -> str:
        one, other = self.dims
        return f"{one.label} + {other.label} {'<=' if self.is_upper else '>='} {self.total}"


@dataclass
class Limits:
    lowest: dict[Dim, int] = field(default_factory=dict)
    """The smallest size of each dimension, with the others as in the example or a shared limit."""
    highest: dict[Dim, int] = field(default_factory=dict)
    """The largest size of each dimension that has a limit."""
    beyond: dict[Dim, int] = field(default_factory=dict)
    """For a dimension with no limit and no declared end: a size past every table and setting."""
    sums: list[SumLimit] = field(default_factory=list)

    def share_a_top(self, *dims: Dim) -> bool:
        """Whether one upper limit on a sum holds all of these dimensions."""
        return any(each.is_upper and set(dims) <= set(each.dims) for each in self.sums)

    def edges(self) -> Iterator[DimSizes]:
        """The inputs at the edges of the range."""
        tops = (self.highest | self.beyond).items()
        yield from ({dim: size} for dim, size in tops if not self.share_a_top(dim))
        yield from ({dim: size} for dim, size in self.lowest.items())
        smallest = dict(self.lowest)
        for limit in self.sums:
            for one, other in (limit.dims, limit.dims[::-1]):
                corner = {one: limit.total - self.lowest[other], other: self.lowest[other]}
                smallest |= {} if limit.is_upper else corner
                yield corner
            if limit.is_upper:
                one, other = limit.dims
                half = one.nearest(limit.total // 2)
                yield {one: half, other: other.nearest(limit.total - half)}
        yield smallest


def find_limits(
    dims: Sequence[Dim], lengths: Sequence[int], accepts: Test, affordable: Test
) -> Limits:
    """Search for each dimension's limits. `lengths` are those that the model's tables suggest."""
    limits = Limits({dim: _lowest(dim, accepts) for dim in dims})
    for dim in dims:
        marks = [] if dim.is_batch or dim.is_spatial else [n for n in lengths if n >= dim.size]
        past = {dim.nearest(n + dim.step) for n in marks}
        tries = (*past, dim.nearest(4 * dim.size + dim.step), dim.nearest(dim.max or dim.size))
        top = next((n for n in sorted(tries, reverse=True) if affordable({dim: n})), dim.size)
        if top > dim.size and not accepts({dim: top}):
            if size := _highest(dim, top, _guesses(dim, marks, dims), accepts, affordable):
                limits.highest[dim] = size
        elif marks and not dim.max:
            limits.beyond[dim] = top
    for pair in combinations((dim for dim in dims if not (dim.is_batch or dim.is_spatial)), 2):
        for one, other in (pair, pair[::-1]):
            spare = limits.lowest[one] - (least := one.nearest(1))
            if spare > 0 and accepts({one: least, other: other.nearest(other.size + spare)}):
                limits.lowest[one] = least
        limits.sums += filter(
            None, (_least_sum(pair, limits, accepts), _most_sum(pair, limits, accepts))
        )
    return limits


def _lowest(dim: Dim, accepts: Test) -> int:
    if dim.min == 0 and accepts({dim: 0}):
        return 0
    least = dim.nearest(1)
    sizes = range(least + dim.step * (not dim.is_served(least)), dim.size, dim.step)
    if not sizes or accepts({dim: sizes[0]}):
        return min(sizes, default=dim.size)
    found = bisect_left(sizes, True, lo=1, key=lambda size: accepts({dim: size}))
    return sizes[found] if found < len(sizes) else dim.size


def _guesses(dim: Dim, marks: Sequence[int], dims: Sequence[Dim]) -> list[int]:
    shared = (0, *(other.size for other in dims if other is not dim and not other.is_batch))
    sizes = (mark - rows - rest for mark, rows, rest in product(marks, RESERVED_ROWS, shared))
    return sorted(set(map(dim.nearest, sizes)), reverse=True)


def _highest(
    dim: Dim, refused: int, guesses: Sequence[int], accepts: Test, affordable: Test
) -> int | None:
    def takes(size: int) -> bool:
        return accepts({dim: size})

    # From the top: a call past the limit fails early, and so costs less than one within it.
    size = next((n for n in guesses if dim.size <= n < refused and takes(n)), dim.size)
    if takes(size + dim.step):
        sizes = range(size + dim.step, refused, dim.step)
        size = sizes[bisect_left(sizes, True, lo=1, key=lambda n: not takes(n)) - 1]
    # Where only some sizes fit, such as squares, one that does not is no limit.
    larger = (dim.nearest(n) for n in (2 * size, 4 * size, 4 * size - 3, 4 * dim.size))
    return None if any(n > size and affordable({dim: n}) and takes(n) for n in larger) else size


def _most_sum(pair: tuple[Dim, Dim], limits: Limits, accepts: Test) -> SumLimit | None:
    one, other = pair
    if not {one, other} <= limits.highest.keys():
        return None
    total = limits.highest[one] + other.size
    if total != limits.highest[other] + one.size:
        return None
    is_shared = not accepts({one: limits.highest[one], other: other.size + other.step})
    return SumLimit(pair, total, is_upper=True) if is_shared else None


def _least_sum(pair: tuple[Dim, Dim], limits: Limits, accepts: Test) -> SumLimit | None:
    one, other = pair
    low, other_low = limits.lowest[one], limits.lowest[other]
    if one.step * other.step > 1 or accepts({one: low, other: other_low}):
        return None
    extras = range(one.size + other.size - low - other_low + 1)
    extra = bisect_left(extras, True, key=lambda n: accepts({one: low + n, other: other_low}))
    less, enough = ({one: low, other: other_low + n} for n in (extra - 1, extra))
    is_shared = accepts(enough) and not accepts(less)
    return SumLimit(pair, low + other_low + extra, is_upper=False) if is_shared else None
