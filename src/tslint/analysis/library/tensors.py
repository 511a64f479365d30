"""What holds for every tensor operation: liveness, devices, and where frozen values arrive."""

from collections.abc import Iterable

import libcst as cst

from tslint.analysis.events import DataAccess, Place
from tslint.analysis.flow.state import Frame
from tslint.analysis.library.vocabulary import AMBIGUOUS_METHODS, RARE_METHODS, TENSOR_METHODS
from tslint.analysis.shapes import (
    FIXED,
    LONG,
    ONE,
    UNSEEN,
    Dim,
    Frozen,
    Origin,
    Shape,
    Varies,
    broadcast,
    counted_by_data,
    derived,
    shape_of,
    with_tail,
)
from tslint.analysis.values import (
    PLAIN,
    Const,
    Device,
    Method,
    Plain,
    Seq,
    Size,
    Sizes,
    Tensor,
    Value,
    integer,
    leaves,
)

_PLAIN_ATTRIBUTES = frozenset(
    """dtype ndim is_cuda is_cpu is_meta is_sparse is_nested requires_grad layout is_leaf""".split()
)
CONTAINER_METHODS = frozenset("items keys get append extend insert pop copy update index".split())


def attribute(frame: Frame, node: cst.CSTNode, tensor: Tensor, name: str) -> Value:
    if name == "shape":
        tensor.sure = True
        return Sizes(tensor.shape, frame.place(node))
    if name == "device":
        return Device("captured", frame.place(node))
    if name in _PLAIN_ATTRIBUTES:
        return PLAIN
    if name == "data":
        if frame.in_forward:
            frame.record(DataAccess(frame.place(node), tensor))
        return tensor
    if name in ("real", "imag"):
        part = like(tensor, tensor.shape)
        part.dtype = None
        return part
    if name in ("T", "mT"):
        return like(tensor, with_tail(tensor.shape, 2, [tensor.shape.at(-1), tensor.shape.at(-2)]))
    if name.removesuffix("_") in TENSOR_METHODS or name.endswith("_") or name in CONTAINER_METHODS:
        return Method(tensor, name)
    if name in RARE_METHODS or (name in AMBIGUOUS_METHODS and tensor.certain):
        return Method(tensor, name)
    return Tensor(tensor.shape.unrelated(), tensor.live, sure=False)


def like(source: Tensor, shape: Shape) -> Tensor:
    result = Tensor(shape, source.live, source.sure, source.on_cpu_since, source.boolean)
    result.dtype, result.signed = source.dtype, source.signed
    result.floating, result.stored = source.floating, source.stored
    return result


def row_of(tensor: Tensor) -> Tensor:
    """An element of what may be a tensor, or a list of them."""
    dims = tensor.shape.dims if tensor.sure else None
    if dims is None:
        origin = tensor.shape.origin if not tensor.sure else tensor.shape.unrelated().origin
        row = like(tensor, Shape(origin))
        if tensor.sure and origin is not Origin.CONSTANT:
            row.shape.place_axis(0, UNSEEN)  # No longer the batch.
        return row
    return like(tensor, shape_of(dims[1:]))


def dim_of(value: Value | None) -> Dim:
    """The axis that results from giving this value as its length."""
    if isinstance(value, Size):
        is_axis = value.form == "axis" and len(value.dims) == 1
        return value.dims[0] if is_axis else derived(value.dims)
    if isinstance(value, Const):
        return ONE if value.value == 1 else fixed_axis(value)
    if isinstance(value, Tensor) and value.live:
        return counted_by_data() if value.sure else UNSEEN
    if isinstance(value, Plain) and value.frozen_by and value.frozen_by.name == "int":
        size = value.frozen_by.argument(0)
        return Frozen(derived(size.dims)) if isinstance(size, Size) else FIXED
    return FIXED if isinstance(value, Plain | Tensor) else UNSEEN


def fixed_axis(length: Value | None) -> Dim:
    return LONG if (integer(length) or 0) > 1 else FIXED


def shape_from(values: list[Value]) -> Shape:
    """The shape that `view(*values)` or `zeros(*values)` asks for."""
    if len(values) == 1 and isinstance(values[0], Seq):
        if not values[0].exact and not any(isinstance(item, Sizes) for item in values[0].items):
            return Shape(Origin.OPAQUE) if any(map(_may_vary, values[0].items)) else _constant()
        values = values[0].items
    first = values[0] if values else None
    if isinstance(first, Sizes) and first.start == 0:
        if len(values) == 1 and first.stop is None:
            return first.shape
        if not any(isinstance(value, Sizes) for value in values[1:]):
            return with_tail(first.shape, -(first.stop or 0), [dim_of(v) for v in values[1:]])
    if any(isinstance(value, Sizes | Seq) for value in values):
        return Shape(Origin.OPAQUE)
    if len(values) == 1 and not isinstance(first, Size | Const):
        return _constant() if isinstance(first, Plain) else Shape(Origin.OPAQUE)
    return shape_of([dim_of(value) for value in values])


def _may_vary(value: Value) -> bool:
    return not isinstance(value, Plain | Const)


def _constant() -> Shape:
    return Shape(Origin.CONSTANT)


def consume(place: Place, values: Iterable[Value]) -> Tensor:
    """A result computed from these operands, with a shape that the caller still has to set."""
    result = Tensor(_constant(), live=False)
    placed = False
    operands: list[Tensor] = []
    for value in values:
        for leaf in (value,) if type(value) is Tensor else leaves(value):
            if type(leaf) is Tensor:
                result.live |= leaf.live
                result.stored |= leaf.stored
                if not leaf.on_cpu_since:
                    placed |= (leaf.shape.rank != 0 or leaf.live) and not leaf.stays_behind
                elif leaf.shape.rank != 0:
                    result.on_cpu_since += leaf.on_cpu_since
                operands.append(leaf)
            elif type(leaf) is Size:
                result.live |= leaf.varies
            elif type(leaf) is Sizes:
                result.live |= leaf.shape.origin is not Origin.CONSTANT
            elif type(leaf) is Plain and leaf.frozen_by and not leaf.frozen_by.used_at:
                leaf.frozen_by.used_at = place
    if not placed and not result.on_cpu_since and operands:
        result.on_cpu_since = operands[0].on_cpu_since  # A scalar that may yet gain axes.
    elif result.on_cpu_since:
        result.on_cpu_since = tuple(dict.fromkeys(result.on_cpu_since))
        if placed:
            meet_the_model(place, values)
            result.on_cpu_since = ()
    if operands and not placed:
        result.built_on_cpu = all(operand.stays_behind for operand in operands)
    if result.live:
        result.shape = Shape(Origin.OPAQUE)
    return result


def meet_the_model(place: Place, values: Iterable[Value], *, as_output: bool = False) -> None:
    """Note the CPU tensors among these. One with no axes mixes with any device."""
    for value in values:
        for leaf in leaves(value):
            if isinstance(leaf, Tensor) and leaf.shape.rank != 0:
                for origin in leaf.on_cpu_since:
                    origin.used_at = origin.used_at or place
                    origin.clashes |= not as_output


def elementwise(place: Place, *values: Value, keeps_bool: bool = False) -> Tensor:
    result = consume(place, values)
    operands = [value for value in values if isinstance(value, Tensor)]
    if operands:
        result.shape = operands[0].shape
        for other in operands[1:]:
            result.shape = broadcast(result.shape, other.shape)
        result.sure = any(operand.sure for operand in operands)
        result.boolean = keeps_bool and any(operand.boolean for operand in operands)
    return result


def sum_over(last_axis: Dim) -> None:
    """A last axis that a product sums over is a width, unless something says otherwise."""
    home = last_axis.shape
    if home is None or last_axis.settled is not None:
        return
    # Attention sums over the sequence too, after a transpose has made it last.
    if last_axis.varies < Varies.YES or home.at(-1) is last_axis:
        last_axis.settled = Varies.UNKNOWN


def _batched(left: Shape, right: Shape) -> Shape:
    """The left shape, with its axes of 1 stretched to the other's batches."""
    ours, theirs = left.dims, right.dims
    if not ours or not theirs or len(ours) != len(theirs) or ONE not in ours[:-2]:
        return left
    batches = (b if a is ONE else a for a, b in zip(ours[:-2], theirs, strict=False))
    return shape_of([*batches, *ours[-2:]])


def multiply_matrices(place: Place, left: Value, right: Value) -> Tensor:
    result = consume(place, (left, right))
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        left.sure = right.sure = True
        if right.live:
            sum_over(left.shape.at(-1))
        elif right.shape.origin is Origin.CONSTANT:
            left.shape.at(-1).fix()
        if left.live:
            result.shape = with_tail(_batched(left.shape, right.shape), 1, [right.shape.at(-1)])
    return result
