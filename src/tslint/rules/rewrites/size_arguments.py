"""A size that an operator freezes as a scalar, and follows in a tuple."""

import ast
import re

from tslint.analysis.values import Size
from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.rewrites.draft import ATOM, PRODUCT, SIGN, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts import numbers, ranks
from tslint.rules.rewrites.facts.tensor_kinds import Kind, require_tensor, seen_tensors, show_kind
from tslint.rules.rewrites.syntax_tree import is_pure, number


def kernel_tuple(draft: Draft) -> str:
    call, callee = draft.call, draft.callee(draft.call)
    found = required(
        re.fullmatch(r"torch\..*?(adaptive_)?(?:(?:avg|max)_pool(\d)d|functional.unfold)", callee)
    )
    rank = int(found[2] or 2)
    require(not is_open_ended(call) and not (found[1] and rank == 1))
    names = ["output_size"] if found[1] else ["kernel_size", "stride", "padding"]
    if not found[2]:
        names = ["kernel_size", "dilation", "padding", "stride"]
    options = [argument(call, position, name) for position, name in enumerate(names, 1)]
    sizes = [each for each in options if each and draft.gives(each, Size)]
    require(sizes)
    draft.only_for("trace", "script", cure="passing the size as a tuple")
    for size in sizes:
        require(is_pure(size) or rank == 1)
        draft.replace(size, _repeated(draft, size, rank))
    return "pass the size as a tuple"


def layer_kernel_tuple(draft: Draft) -> str:
    """For a pooling layer that is built in `forward`."""
    layer = draft.syntax.definition(draft.call.func)
    found = required(re.fullmatch(r"torch\.nn\.(?:Avg|Max)Pool(\d)d", draft.callee(layer)))
    if not isinstance(layer, ast.Call) or is_open_ended(layer):
        raise Unsuitable
    options = [argument(layer, 0, "kernel_size"), argument(layer, 1, "stride")]
    sizes = [each for each in options if each and draft.gives(each, Size)]
    require(sizes and all(map(is_pure, sizes)))
    draft.only_for("trace", "script", cure="passing the size as a tuple")
    for size in sizes:
        draft.replace(size, _repeated(draft, size, int(found[1])))
    return "pass the size as a tuple"


def shift_tuple(draft: Draft) -> str:
    call = draft.call
    require(called_name(call) == "roll" and not is_open_ended(call))
    first = 1 if draft.callee(call) else 0
    shift, axis = required(argument(call, first, "shifts")), argument(call, first + 1, "dims")
    require(draft.gives(shift, Size))
    draft.not_for("onnx", "onnx-legacy", cure="passing the shift as a tuple")
    draft.replace(shift, _repeated(draft, shift, 1))
    if axis and number(axis) is not None:
        draft.replace(axis, f"({draft.code(axis)},)")
    return "pass the shift as a tuple"


def _repeated(draft: Draft, size: ast.expr, count: int) -> str:
    divides = isinstance(value := draft.syntax.definition(size), ast.BinOp) and isinstance(
        value.op, ast.FloorDiv | ast.Sub | ast.Mod
    )
    if not divides:  # Otherwise another caller could be passing a tuple already.
        numbers.require_whole(draft, size, as_size=True)
    return f"({', '.join([draft.code(size)] * count)}{',' * (count == 1)})"


def new_empty(draft: Draft) -> str:
    call = draft.call
    match call:
        case ast.Call(func=ast.Attribute(value=tensor, attr="new"), args=[first, *_], keywords=[]):
            shape = first.value if isinstance(first, ast.Starred) else first
            is_spread = shape is not first and numbers.is_shape(draft.syntax, shape)
            if is_spread and len(call.args) == 1 and not ranks.has_axes(draft, shape):
                draft.assume(f"{draft.quote(shape)} is never empty")
            if not is_spread:
                require_sizes(draft, call.args)
            if isinstance(tensor, ast.Attribute) and tensor.attr == "data":
                tensor = tensor.value
            draft.replace(call, draft.call_text(call, f"{draft.code(tensor, ATOM)}.new_empty"))
            return "use `new_empty`"
    raise Unsuitable


def require_sizes(draft: Draft, arguments: list[ast.expr]) -> None:
    """A legacy constructor takes anything else for data, even the shape of a NumPy array."""
    for each in arguments:
        if owner := numbers.shape_owner(draft.syntax, each, as_read=True):
            show_kind(draft, owner, Kind.TENSOR)
        else:
            numbers.require_whole(draft, each, as_size=len(arguments) > 1)


def fresh_size(draft: Draft) -> str:
    """`m += k`, which changes every other name for a traced size."""
    node = draft.node
    if not isinstance(node, ast.AugAssign) or not isinstance(node.target, ast.Name):
        raise Unsuitable
    if not numbers.is_number(draft, node.target):
        draft.assume(f"`{node.target.id}` is never a tensor or a list")
    operation = ast.BinOp(ast.Name("a"), node.op, ast.Name("b"))
    sign = ast.unparse(operation).split()[1]
    binding = {"+": PRODUCT, "-": PRODUCT, "**": ATOM}.get(sign, SIGN)
    name = node.target.id
    draft.replace(node, f"{name} = {name} {sign} {draft.code(node.value, binding)}")
    return "make a new size, and leave the old one as it is"


def explicit_broadcast(draft: Draft) -> str:
    statement = draft.syntax.statement_of(draft.node)
    match statement:
        case ast.Assign(targets=[ast.Subscript(value=whole) as target], value=value):
            require(is_pure(target) and called_name(value) != "expand_as")
            require_tensor(draft, value)
            require(seen_tensors(draft, whole))
            show_kind(draft, whole, Kind.TENSOR)
            if any(each.shape.rank is None for each in seen_tensors(draft, value)):
                require(not (_drops_an_axis(target) and _keeps_its_axes(draft, value)))
            rank = ranks.shown_rank(draft, value)
            if rank is None or rank > ranks.least_rank(draft, target):
                # An assignment sheds leading axes of size 1, and `expand_as` refuses them.
                draft.assume(f"{draft.quote(value)} has no more axes than {draft.quote(target)}")
            draft.replace(value, f"{draft.code(value, ATOM)}.expand_as({draft.code(target)})")
            return "broadcast the value with `expand_as`"
    raise Unsuitable


def _drops_an_axis(target: ast.Subscript) -> bool:
    parts = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
    return any(
        not isinstance(n, ast.Slice) and ast.unparse(n) not in ("...", "None") for n in parts
    )


def _keeps_its_axes(draft: Draft, value: ast.expr) -> bool:
    """Whether it may have as many as the tensor that it is computed from."""
    nodes = ast.walk(draft.syntax.definition(value))
    return not any(isinstance(each, ast.Subscript) and _drops_an_axis(each) for each in nodes)


def repeated_tensor(draft: Draft) -> str:
    """`torch.stack([t] * n, dim)`, and the same with `torch.cat`."""
    join = draft.syntax.parent(draft.node)
    match draft.node, join:
        case ast.BinOp(ast.List([tensor]) | ast.Tuple([tensor]), ast.Mult(), count), ast.Call():
            require(draft.callee(join) in ("torch.stack", "torch.cat") and is_pure(tensor))
        case _:
            raise Unsuitable
    draft.not_for("script")
    assert isinstance(join, ast.Call)
    require(len(join.args) + len(join.keywords) == 1 + bool(argument(join, 1, "dim")))
    axis = int(required(number(argument(join, 1, "dim") or ast.Constant(0))))
    require_tensor(draft, tensor, Kind.DENSE)
    name, is_cat = draft.code(tensor, ATOM), called_name(join) == "cat"
    place = axis - 1 if is_cat and axis < 0 else axis
    text = f"{name}.expand({draft.code(count)}, *{name}.shape)"
    text += f".movedim(0, {place})" * (place != 0) + f".flatten({place}, {place + 1})" * is_cat
    draft.replace(join, f"{text}.contiguous()")
    draft.assume("nothing changes the result in place")
    return "repeat the tensor with `expand`"
