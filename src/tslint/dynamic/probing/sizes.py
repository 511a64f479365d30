"""The sizes worth trying, the most telling first."""

from collections.abc import Iterator, Sequence

from tslint.dynamic.probing.dims import Dim

Sizes = dict[Dim, int]


def first_sizes(dims: Sequence[Dim]) -> Iterator[Sizes]:
    """Another batch; then odd, half, double and lopsided sizes."""
    batches, others = _split(dims)
    for dim in batches:
        yield {dim: dim.nearest(2 if dim.size == 1 else 1)}
    yield {dim: dim.nearest(dim.size + dim.step) for dim in others}
    yield {dim: dim.nearest(dim.size // 2) for dim in others}
    yield {dim: dim.nearest(2 * dim.size or 2) for dim in others}
    for dim in others:
        yield {dim: dim.nearest(dim.size + max(dim.size // 2, dim.step))}


def later_sizes(dims: Sequence[Dim]) -> Iterator[Sizes]:
    """Sizes that are odd deep inside, the extremes, and each dimension on its own."""
    _, others = _split(dims)
    # One less than a power of two adds an odd number of cells at every smaller stride.
    yield {
        d: d.nearest(d.size + d.step * ((1 << (d.size // d.step).bit_length() >> 1) - 1))
        for d in others
    }
    for dim in dims:
        if dim.is_batch or dim.axes[0][1] == 0:
            yield {dim: dim.nearest(3 if dim.size <= 2 else 2)}
    for dim in others:
        yield {dim: dim.nearest(dim.size + dim.step)}
        yield {dim: dim.nearest(dim.size // 2)}
    yield {dim: dim.nearest(dim.size - dim.step) for dim in others}
    yield {dim: dim.nearest(dim.size // 4) for dim in others}
    for dim in others:
        if dim.is_served(dim.nearest(1)):
            yield {dim: dim.nearest(1)}
    for dim in dims:
        yield {dim: dim.nearest(dim.max or (4 * dim.size + dim.step) or 5)}
    yield {dim: dim.nearest(4 * dim.size) for dim in others}
    yield {dim: dim.nearest(dim.size + dim.step) for dim in dims}


def _split(dims: Sequence[Dim]) -> tuple[list[Dim], list[Dim]]:
    return [dim for dim in dims if dim.is_batch], [dim for dim in dims if not dim.is_batch]
