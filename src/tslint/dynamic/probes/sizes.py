"""The sizes to probe, in order of how often they reveal a fault."""

from collections.abc import Iterator, Mapping, Sequence

from tslint.dynamic.probes.dims import Dim, DimSizes

_SERVED_SIDE = 224
_SERVED_LENGTH = 512
_MOST_NATIVE = 2


def first_sizes(dims: Sequence[Dim]) -> Iterator[DimSizes]:
    """The first sizes to probe: another batch, then odd, half, double and lopsided sizes."""
    batches, others = _split(dims)
    for dim in batches:
        yield {dim: dim.nearest(2 if dim.size == 1 else 1)}
    yield {dim: dim.nearest(dim.size + dim.step) for dim in others}
    yield {dim: dim.nearest(dim.size // 2) for dim in others}
    yield {dim: dim.nearest(2 * dim.size or 2) for dim in others}
    for dim in others:
        yield {dim: dim.nearest(dim.size + max(dim.size // 2, dim.step))}


def later_sizes(dims: Sequence[Dim]) -> Iterator[DimSizes]:
    """Further sizes: those that stay odd under strides, the extremes, each dimension alone."""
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
        yield {dim: dim.nearest(4 * dim.size + dim.step)}
    yield {dim: dim.nearest(4 * dim.size) for dim in others}


def inner_sizes(dims: Sequence[Dim]) -> Iterator[DimSizes]:
    """Each small remainder, equal sides, and a ladder of sizes up to each declared end."""
    for steps in (1, 2, 3):
        yield {dim: dim.nearest(dim.size + steps * dim.step) for dim in dims}
    if len(sides := image_sides(dims)) > 1:
        yield {dim: dim.nearest(max(each.size for each in sides)) for dim in sides}
    for dim in dims:
        size = 1 << max(dim.size, 1).bit_length()
        rungs = [size << n for n in range(((dim.max or 0) // size).bit_length())]
        # Round and odd sizes in turn, as a kernel or a tiling may serve only one kind.
        for number, rung in enumerate(reversed(rungs)):
            yield {dim: dim.nearest(rung - dim.step * (number % 2))}


def native_sizes(dims: Sequence[Dim], sides: Sequence[int]) -> Iterator[DimSizes]:
    """Square images of the sides that the model's tables were made for."""
    if spatial := image_sides(dims):
        for side in sides[:_MOST_NATIVE]:
            plan = {dim: side // _scale(dim) for dim in spatial}
            if all(dim.nearest(size) == size for dim, size in plan.items()):
                yield plan


def serving_sizes(dims: Sequence[Dim], limited: Mapping[Dim, int]) -> Iterator[DimSizes]:
    """One size as large as is usual in deployment, if the example is smaller."""
    lengths = [dim for dim in dims if not dim.is_batch and dim not in limited][-1:]
    usual = dict.fromkeys(image_sides(dims), _SERVED_SIDE) or dict.fromkeys(lengths, _SERVED_LENGTH)
    plan = {dim: dim.nearest(size / _scale(dim)) for dim, size in usual.items()}
    if plan and all(size > dim.size for dim, size in plan.items()):
        yield plan


def image_sides(dims: Sequence[Dim]) -> list[Dim]:
    """The dimensions of an image's height and width, or the one that is both sides of a square."""
    sides = [dim for dim in dims if dim.is_spatial][-2:]
    is_square = any(len({tensor for tensor, _ in dim.axes}) < len(dim.axes) for dim in sides)
    return sides if len(sides) == 2 or is_square else []


def _scale(dim: Dim) -> int:
    """How many times longer than the dimension its longest axis is, as in a pyramid."""
    start = {**dict(dim.partners), dim.name: dim.size}
    own = (formula.at(start) for _, formula in dim.terms if len(formula.names) == 1)
    return max(max(own, default=0) // max(dim.size, 1), 1)


def _split(dims: Sequence[Dim]) -> tuple[list[Dim], list[Dim]]:
    return [dim for dim in dims if dim.is_batch], [dim for dim in dims if not dim.is_batch]
