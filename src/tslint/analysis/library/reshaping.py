"""The shapes that torch's operators give."""

import re
from collections.abc import Callable

from tslint.analysis.events import Call
from tslint.analysis.library import vocabulary
from tslint.analysis.library.tensors import dim_of, shape_from
from tslint.analysis.shapes import (
    FIXED,
    ONE,
    UNSEEN,
    Dim,
    Origin,
    Shape,
    Varies,
    counted_by_data,
    derived,
    either,
    shape_of,
    with_tail,
)
from tslint.analysis.values import (
    Const,
    Plain,
    Seq,
    Size,
    Sizes,
    Tensor,
    Value,
    integer,
    is_none,
    leaves,
    string,
    truth,
)

Transfer = Callable[[Call, Shape], Shape | None]


def flat(values: list[Value]) -> list[Value]:
    """`f(a, b)` and `f((a, b))` alike."""
    only = values[0] if len(values) == 1 else None
    return only.items if isinstance(only, Seq) and only.exact else values


def with_axis(shape: Shape, axis: int | None, replacement: list[Dim]) -> Shape | None:
    """The shape with one axis replaced by any number of others."""
    dims = shape.dims
    if axis is None:
        return None
    if dims is not None:
        if not -len(dims) <= axis < len(dims):
            return None
        axis %= len(dims)
        return shape_of([*dims[:axis], *replacement, *dims[axis + 1 :]])
    if axis < 0:
        return with_tail(shape, -axis, [*replacement, *map(shape.at, range(axis + 1, 0))])
    result = shape.unrelated()
    for index, dim in enumerate([*map(shape.at, range(axis)), *replacement]):
        result.place_axis(index, dim)
    if not replacement and axis == 0:
        result.place_axis(0, UNSEEN)
    return result


def _view(call: Call, source: Shape) -> Shape | None:
    wanted = call.args[1:] or list(call.keywords.values())[:1]
    values = flat(wanted)
    if not any(integer(value) == -1 for value in leaves(Seq(values))):
        return shape_from(wanted)
    sizes = values[0].items if len(values) == 1 and isinstance(values[0], Seq) else values
    if any(isinstance(value, Sizes) for value in sizes):
        unknown = Size((UNSEEN,), None)
        return shape_from([unknown if integer(value) == -1 else value for value in sizes])
    if sizes is not values:
        return None
    dims = [dim_of(value) for value in values]
    position = [integer(value) for value in values].index(-1)
    frozen = any(isinstance(value, Plain) and value.frozen_by for value in values)
    dims[position] = UNSEEN if frozen else _remainder(source, dims, position)
    return shape_of(dims)


def _remainder(source: Shape, given: list[Dim], position: int) -> Dim:
    """What `-1` stands for: the source's axes that the other sizes do not account for."""
    if source.origin is Origin.CONSTANT:
        return FIXED
    accounted = {root for dim in given for root in dim.roots}
    if source.dims is None:
        return Dim(Varies.YES) if position == 0 and not accounted else UNSEEN
    available = [root for dim in source.dims for root in dim.roots]
    if any(root.varies and root not in available for root in accounted):
        return UNSEEN
    return derived(root for root in available if root not in accounted)


def _expand(call: Call, source: Shape) -> Shape | None:
    values = flat(call.args[1:])
    if not any(integer(value) == -1 for value in values):
        return shape_from(call.args[1:])
    if any(isinstance(value, Sizes) for value in values):
        return None
    return shape_of(
        [
            source.at(index - len(values)) if integer(value) == -1 else dim_of(value)
            for index, value in enumerate(values)
        ]
    )


def _repeat(call: Call, source: Shape) -> Shape | None:
    values = flat(call.args[1:])
    if len(values) < 2 or any(isinstance(value, Sizes) for value in values):
        return None
    old = [ONE] * len(values) + (source.dims or [source.at(i) for i in range(-len(values), 0)])
    pairs = zip(old[-len(values) :], map(dim_of, values), strict=True)
    return shape_of([a if b is ONE else b if a is ONE else derived((a, b)) for a, b in pairs])


def _permute(call: Call, source: Shape) -> Shape | None:
    order = [integer(value) for value in flat(call.args[1:])]
    if not order or None in order:
        return None
    ranked = source.with_rank(len(order))
    return shape_of([ranked.at(axis or 0) for axis in order])


def _transpose(call: Call, source: Shape) -> Shape | None:
    first, second = integer(call.argument(1, "dim0")), integer(call.argument(2, "dim1"))
    if first is None or second is None:
        return None
    dims = source.dims
    if dims is None and max(first, second) >= 0:
        result = source.unrelated()
        for index in range(max(first, second) + 1):
            result.place_axis(index, source.at(index))
        result.place_axis(first, source.at(second))
        result.place_axis(second, source.at(first))
        return result
    tail = dims or [source.at(index) for index in range(min(first, second), 0)]
    if not all(-len(tail) <= axis < len(tail) for axis in (first, second)):
        return None
    tail[first], tail[second] = tail[second], tail[first]
    return with_tail(source, len(tail), tail)


def _flatten(call: Call, source: Shape) -> Shape | None:
    start = integer(call.argument(1, "start_dim") or Const(0))
    return flattened(source, start, integer(call.argument(2, "end_dim") or Const(-1)))


def flattened(source: Shape, start: int | None, end: int | None) -> Shape | None:
    dims = source.dims
    if start is None or end is None:
        return None
    if dims:
        start, end = start % len(dims), end % len(dims) + 1
        return shape_of([*dims[:start], derived(dims[start:end]), *dims[end:]])
    if start >= 0 and end == -1:
        merged = derived(map(source.at, (0,) if start == 0 else (start, -1)))
        return shape_of([*map(source.at, range(start)), UNSEEN if start == 1 else merged])
    if start < 0 and end == -1:
        return with_tail(source, -start, [derived(map(source.at, range(start, 0)))])
    return None


def _unflatten(call: Call, source: Shape) -> Shape | None:
    axis, sizes = integer(call.argument(1, "dim")), call.argument(2, "sizes")
    if axis is None or not isinstance(sizes, Seq) or not sizes.exact:
        return None
    rest = derived([source.at(axis)])
    return with_axis(source, axis, [rest if integer(v) == -1 else dim_of(v) for v in sizes.items])


def inserted(source: Shape, axis: int | None, dim: Dim) -> Shape | None:
    if axis is None:
        return None
    if axis == -1 or axis == source.rank:
        return with_tail(source, 0, [dim])
    if axis < 0:
        return with_axis(source, axis + 1, [dim, source.at(axis + 1)])
    return with_axis(source, axis, [dim, source.at(axis)])


def _reduce(call: Call, source: Shape) -> Shape | None:
    position = 2 if call.short_name in ("norm", "vector_norm") else 1
    given = call.argument(position, "dim", "axis")
    if is_none(given):
        return shape_of([])
    axes = [integer(value) for value in flat([given] if given else [])]
    keeps = truth(call.argument(position + 1, "keepdim", "keepdims") or Const(False))
    if None in axes or keeps is None:
        return None
    shape: Shape | None = source
    for axis in sorted(axes, key=lambda axis: -abs(axis or 0)):
        shape = shape and with_axis(shape, axis, [ONE] if keeps else [])
    return shape


def _pad(call: Call, source: Shape) -> Shape | None:
    amounts = call.argument(1, "pad")
    if not isinstance(amounts, Seq) or not amounts.exact:
        return source
    if source.rank is None:
        _learn_rank_from_pad(source, amounts.items)
    tail = []
    for step in range(len(amounts.items) // 2):
        pair, old = amounts.items[2 * step : 2 * step + 2], source.at(-1 - step)
        unchanged = all(integer(amount) == 0 for amount in pair)
        tail.append(old if unchanged else derived([old, *map(dim_of, pair)]))
    return with_tail(source, len(tail), tail[::-1])


def _learn_rank_from_pad(source: Shape, amounts: list[Value]) -> None:
    """An amount worked out from axis 1 that pads axis -2 shows that these are one axis."""
    for place, amount in enumerate(amounts):
        roots = dim_of(amount).roots
        if place > 1 and len(roots) == 1 and roots[0].shape is source and roots[0].index == 1:
            source.with_rank(2 + place // 2)


def spatial_rank(name: str) -> int:
    return int(name[-2])


def convolved(source: Shape, rank: int) -> Shape:
    shape = source.with_rank(rank + 2)
    shape.at(1).fix()
    return shape_of([shape.at(0), FIXED, *(derived([shape.at(2 + i)]) for i in range(rank))])


def _convolve(call: Call, source: Shape) -> Shape | None:
    rank, weight = spatial_rank(call.name), call.argument(1, "weight")
    if isinstance(weight, Tensor) and not weight.live:
        return convolved(source, rank)
    shape = source.with_rank(rank + 2)
    return shape_of([shape.at(0), UNSEEN, *(derived([shape.at(2 + i)]) for i in range(rank))])


def resized(source: Shape, rank: int, size: Value | None) -> Shape:
    """The shape after pooling or resizing, to `size` if one is given."""
    shape = source.with_rank(rank + 2)
    old = [derived([shape.at(2 + index)]) for index in range(rank)]
    if isinstance(size, Seq) and size.exact and len(size.items) == rank:
        old = [a if is_none(b) else dim_of(b) for a, b in zip(old, size.items, strict=True)]
    elif isinstance(size, Const | Plain | Size) and not is_none(size):
        old = [dim_of(size)] * rank
    return shape_of([shape.at(0), shape.at(1), *old])


def _pool(call: Call, source: Shape) -> Shape | None:
    kernel = call.argument(1, "kernel_size", "output_size")
    by_size = any(isinstance(leaf, Size | Sizes) for leaf in leaves(kernel))
    adaptive = call.short_name in vocabulary.ADAPTIVE_POOLS
    return resized(
        source, spatial_rank(call.name), kernel if adaptive else Plain() if by_size else None
    )


def interpolated(source: Shape, size: Value | None) -> Shape:
    listed = len(size.items) if isinstance(size, Seq) and size.exact else None
    rank = listed or (source.rank and source.rank - 2)
    if rank and rank > 0:
        return resized(source, rank, size)
    return Shape(Origin.OPAQUE) if isinstance(size, Sizes) else source.unrelated()


def _rearrange(call: Call, source: Shape) -> Shape | None:
    sides = (string(call.argument(1, "pattern")) or "").split("->")
    if len(sides) != 2 or "..." in sides[0]:
        return None
    before, after = (
        [axis.strip("()").split() for axis in re.findall(r"\(.*?\)|\w+", side)] for side in sides
    )
    shape = source.with_rank(len(before))
    known = {name: dim_of(value) for name, value in call.keywords.items()}
    for index, parts in enumerate(before):
        for name in parts:
            known.setdefault(
                name, shape.at(index) if len(parts) == 1 else derived([shape.at(index)])
            )
    axes = ([known.get(name, FIXED) for name in parts] for parts in after)
    return shape_of([parts[0] if len(parts) == 1 else derived(parts) for parts in axes])


def concatenated(shapes: list[Shape], axis: int | None) -> Shape | None:
    base = shapes[0]
    for other in shapes[1:]:
        base = (
            base
            if base.rank is not None and base.origin is not Origin.CONSTANT
            else either(base, other)
        )
    if axis is None:
        return None
    rank = base.rank
    parts = [(shape.with_rank(rank) if rank else shape).at(axis) for shape in shapes]
    return with_axis(base, axis, [derived(parts)])


def _counted(call: Call, source: Shape) -> Shape | None:
    return shape_of([counted_by_data(), *([FIXED] if call.short_name == "nonzero" else [])])


def _other_shape(call: Call, source: Shape) -> Shape | None:
    other = call.argument(1, "other")
    return other.shape if isinstance(other, Tensor) else None


def projected(source: Shape, width: Dim = FIXED) -> Shape:
    source.at(-1).fix()
    return with_tail(source, 1, [width])


def embedded(source: Shape) -> Shape:
    return with_tail(source, 0, [FIXED])


TRANSFERS: dict[str, Transfer] = {
    "view": _view,
    "reshape": _view,
    "expand": _expand,
    "repeat": _repeat,
    "permute": _permute,
    "transpose": _transpose,
    "swapaxes": _transpose,
    "flatten": _flatten,
    "unflatten": _unflatten,
    "pad": _pad,
    "rearrange": _rearrange,
    "scaled_dot_product_attention": lambda _, source: projected(source),
    "linear": lambda _, source: projected(source),
    "embedding": lambda _, source: embedded(source),
    "one_hot": lambda _, source: embedded(source),
    "unsqueeze": lambda call, source: inserted(source, integer(call.argument(1, "dim")), ONE),
    "squeeze": lambda call, source: with_axis(source, integer(call.argument(1, "dim")), []),
    "select": lambda call, source: with_axis(source, integer(call.argument(1, "dim")), []),
    "narrow": lambda call, source: with_axis(
        source, integer(call.argument(1, "dim")), [dim_of(call.argument(3, "length"))]
    ),
    "topk": lambda call, source: with_axis(
        source, integer(call.argument(2, "dim") or Const(-1)), [dim_of(call.argument(1, "k"))]
    ),
    **dict.fromkeys(("pixel_shuffle", "pixel_unshuffle"), lambda _, s: resized(s, 2, None)),
    **dict.fromkeys(("view_as", "reshape_as", "expand_as"), _other_shape),
    **dict.fromkeys(vocabulary.SAME_SHAPE | {"sort"}, lambda _, source: source),
    **dict.fromkeys(vocabulary.REDUCTIONS, _reduce),
    **dict.fromkeys(vocabulary.COUNTED_BY_DATA, _counted),
    **dict.fromkeys(vocabulary.CONVOLUTIONS, _convolve),
    **dict.fromkeys(vocabulary.POOLS | vocabulary.ADAPTIVE_POOLS, _pool),
    **dict.fromkeys(
        vocabulary.RESIZES, lambda call, source: interpolated(source, call.argument(1, "size"))
    ),
}
