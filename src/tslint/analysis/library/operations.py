"""The result of a torch operator, called as a function or as a method."""

from tslint.analysis.events import Call
from tslint.analysis.flow import operators
from tslint.analysis.library import placement, reshaping, tensors, vocabulary
from tslint.analysis.shapes import (
    FIXED,
    UNSEEN,
    Dim,
    Origin,
    Shape,
    counted_by_data,
    derived,
    shape_of,
)
from tslint.analysis.values import (
    PLAIN,
    Const,
    Device,
    Plain,
    Seq,
    Size,
    Sizes,
    Tensor,
    Value,
    any_size,
    constant_tensor,
    integer,
    is_none,
    leaves,
    string,
    truth,
)

_MOVES = frozenset(("to", "cuda", "cpu", "type", "type_as"))
_PAIRS = frozenset(("topk", "sort", "var_mean", "std_mean", "aminmax", "cummax", "kthvalue"))
_JOINS = frozenset(("cat", "concat", "concatenate", "stack"))
# Code written for the tracer, where a size is a tensor, uses these on sizes.
_SIZE_ARITHMETIC = frozenset("abs ceil clamp clip div floor maximum minimum round sqrt".split())
# These take only a shape, a type or a number from their other tensors, on whatever device.
_FIRST_OPERAND_ONLY = _MOVES.union(
    "copy view_as reshape_as expand_as index_put fill uniform normal".split()
)


def result_of(call: Call, in_forward: bool) -> Value:
    name = call.short_name.removesuffix("_")
    if name in vocabulary.FACTORIES or placement.is_legacy_constructor(call):
        return placement.create(call, in_forward)
    if name == "from_numpy":
        tensors.consume(call.place, call.args)
        return constant_tensor()
    if name in _JOINS:
        return _join(call)
    if name == "meshgrid":
        return _meshgrid(call)
    if name == "einsum":
        return _einsum(call)
    source = call.argument(0, "input")
    if (
        isinstance(source, Size)
        and name in _SIZE_ARITHMETIC
        and all(isinstance(operand, Size | Const | Plain) for operand in call.arguments())
    ):
        return operators.size_from(*call.arguments(), form="fraction")
    if not isinstance(source, Tensor):
        if name in vocabulary.PYTHON_RESULTS:
            return Plain(call) if name.startswith("sym_") else PLAIN
        result = tensors.consume(call.place, list(call.arguments()))
        result.sure = name in reshaping.TRANSFERS or name == "where"
        if result.live or not isinstance(source, Plain | Const | None):
            result.live, result.shape = True, Shape(Origin.OPAQUE)
        return result
    source.sure |= name != "is_tensor"
    return _query(call, name, source) or _compute(call, name, source, in_forward)


def _query(call: Call, name: str, source: Tensor) -> Value | None:
    """The result of a call that gives no tensor."""
    if name in ("size", "_shape_as_tensor", "shape_as_tensor"):
        given = call.argument(1, "dim")
        if given is None:
            return Sizes(source.shape, call.place)
        axis = integer(given)
        dim = source.shape.any_axis() if axis is None else source.shape.at(axis)
        return Size((dim,), call.place, "axis")
    if name in ("numel", "nelement"):
        dims = any_size(Sizes(source.shape, call.place)).dims
        return Size(dims, call.place, "count")
    if name == "get_device" or (name == "type" and len(call.args) == 1 and not call.keywords):
        return Device("captured", call.place)
    if name in vocabulary.PYTHON_RESULTS:
        return Plain(call) if name in ("item", "tolist", "numpy", "stride") else PLAIN
    return None


def _compute(call: Call, name: str, source: Tensor, in_forward: bool) -> Value:
    if name in vocabulary.NEW_FACTORIES | vocabulary.LIKE_FACTORIES or name.startswith("new"):
        return _follower(call, name, source, in_forward)
    operands = [source] if name in _FIRST_OPERAND_ONLY else list(call.arguments())
    if name in ("max", "min") and isinstance(call.argument(1), Tensor):
        name = "maximum"
    if name == "where" and len(operands) == 1:
        return Seq([Tensor(shape_of([counted_by_data()]), source.live)], exact=False)
    if name in vocabulary.BROADCASTING:
        result = tensors.elementwise(call.place, *operands)
    elif name in ("matmul", "bmm", "mm") and len(call.args) > 1:
        result = tensors.multiply_matrices(call.place, source, call.args[1])
    else:
        result = tensors.consume(call.place, operands)
        transfer = reshaping.TRANSFERS.get(name)
        result.shape = (transfer and transfer(call, source.shape)) or result.shape
        result.boolean = source.boolean and name not in vocabulary.CASTS | {"sum", "to", "type_as"}
    result.boolean |= name in vocabulary.PREDICATES or name in ("any", "all")
    if call.name.endswith("_"):
        source.live |= tensors.consume(call.place, call.args[1:]).live if name != "copy" else True
    if name in _MOVES:
        return placement.move(call, result, in_forward)
    if name in vocabulary.SPLITS:
        return _pieces(call, name, source, result)
    along = name in ("max", "min", "median") and not is_none(call.argument(1, "dim"))
    if name in _PAIRS or along or truth(call.keywords.get("return_indices")):
        return Seq([result, tensors.like(result, result.shape)])
    if truth(call.keywords.get("as_tuple")):
        return Seq([tensors.like(result, shape_of([counted_by_data()]))], exact=False)
    returns_more = any(keyword.startswith("return_") for keyword in call.keywords)
    known = name in vocabulary.TENSOR_METHODS or name in vocabulary.FUNCTIONAL
    result.sure = (known or name in reshaping.TRANSFERS or name == "copy") and not returns_more
    return result


def _follower(call: Call, name: str, source: Tensor, in_forward: bool) -> Tensor:
    """A new tensor on the device of another."""
    result = tensors.like(source, source.shape)
    result.boolean = False
    tensors.consume(call.place, call.args[1:])
    sizes = call.args[1:] or list(call.keywords.values())[:1]
    if name in vocabulary.NEW_FACTORIES:
        result.shape = tensors.shape_from(sizes[:1] if name == "new_full" else sizes)
    elif name.startswith("new"):
        result.shape, result.live = Shape(Origin.CONSTANT), False
    if placement.requested_device(call):
        return placement.move(call, result, in_forward)
    return result


def _pieces(call: Call, name: str, source: Tensor, result: Tensor) -> Seq:
    if name == "unbind":
        axis = integer(call.argument(1, "dim") or Const(0))
        shape = reshaping.with_axis(source.shape, axis, [])
        return Seq([tensors.like(result, shape or result.shape)], exact=False, split_by=call)
    axis = integer(call.argument(2, "dim") or Const(0))
    amount = call.argument(1, "split_size", "split_size_or_sections", "chunks", "sections")
    if name != "split":
        lengths = [UNSEEN if axis is None else derived([source.shape.at(axis)])]
    elif isinstance(amount, Seq):
        lengths = [tensors.dim_of(item) for item in amount.items]
    else:
        lengths = [tensors.dim_of(amount)]
    shapes = (reshaping.with_axis(source.shape, axis, [length]) for length in lengths)
    pieces: list[Value] = [tensors.like(result, shape or result.shape) for shape in shapes]
    return Seq(pieces, name == "split" and isinstance(amount, Seq) and amount.exact, split_by=call)


def _join(call: Call) -> Tensor:
    given = call.argument(0, "tensors")
    result = tensors.consume(call.place, [given] if given else [])
    parts = [leaf for leaf in leaves(given) if isinstance(leaf, Tensor)]
    if not isinstance(given, Seq) or not parts:
        unseen = not isinstance(given, Plain | Seq)
        return Tensor(Shape(Origin.OPAQUE)) if unseen else result
    for part in parts:
        part.sure = True
    axis = integer(call.argument(1, "dim", "axis") or Const(0))
    if call.short_name == "stack":
        shape = reshaping.inserted(parts[0].shape, axis, FIXED)
    else:
        shape = reshaping.concatenated([part.shape for part in parts], axis)
    result.shape = shape or result.shape
    return result


def _einsum(call: Call) -> Tensor:
    operands = reshaping.flat(call.args[1:])
    result = tensors.consume(call.place, operands)
    given, arrow, wanted = (string(call.argument(0)) or "").replace(" ", "").partition("->")
    if not arrow or "." in given:
        return result
    axes: dict[str, Dim] = {}
    for letters, operand in zip(given.split(","), operands, strict=False):
        if isinstance(operand, Tensor):
            operand.sure, shape = True, operand.shape.with_rank(len(letters))
            for index, letter in enumerate(letters):
                axes.setdefault(letter, shape.at(index))
            if letters and letters[-1] not in wanted:
                tensors.sum_over(shape.at(-1))
    result.shape = shape_of([axes.get(letter, UNSEEN) for letter in wanted])
    return result


def _meshgrid(call: Call) -> Value:
    given = reshaping.flat(call.args)
    grid = tensors.consume(call.place, given)
    axes = [value.shape.at(0) for value in given if isinstance(value, Tensor)]
    if len(axes) == len(given) > 1 and not call.open_ended:
        grid.shape = shape_of(axes)
    return Seq([grid], exact=False)
