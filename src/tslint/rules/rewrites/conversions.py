"""A size that is turned into a Python number for no need."""

import ast
from typing import cast

from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.analysis.values import Const, Plain, Size
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import ATOM, PRODUCT, Draft, Unsuitable, require
from tslint.rules.rewrites.facts import numbers, numpy_numbers, ranks, uses
from tslint.rules.rewrites.facts.numbers import Evidence
from tslint.rules.rewrites.facts.origins import has_own_member
from tslint.rules.rewrites.facts.tensor_kinds import (
    Kind,
    kind_of,
    operand_of,
    require_tensor,
    seen_tensors,
)
from tslint.rules.rewrites.syntax_tree import number

_TAKE_EITHER = ("math.sqrt", "math.ceil", "math.floor", "numpy.sqrt")
"""They give the same for an `int` as for a `float`. `np.ceil` does not."""


def only_argument(draft: Draft, *callees: str) -> ast.expr:
    call = draft.call
    require(draft.callee(call) in callees and not is_open_ended(call))
    require(len(call.args) == 1 and not call.keywords)
    return call.args[0]


def with_int(draft: Draft) -> ast.Call:
    """The call, or the `int()` around it."""
    parent = draft.syntax.parent(draft.call)
    if isinstance(parent, ast.Call) and draft.callee(parent) == "int":
        require(parent.args == [draft.call])
        return parent
    return draft.call


def length(draft: Draft) -> str:
    tensor = only_argument(draft, "len")
    uses.require_symbolic_use(draft, draft.call)
    require(seen_tensors(draft, tensor), "{} is not known to be a tensor in every call", tensor)
    require_tensor(draft, tensor, Kind.ARRAY)
    draft.replace(draft.call, f"{draft.code(tensor, ATOM)}.shape[0]")
    return "read the length as `.shape[0]`"


def whole_shape(draft: Draft) -> str:
    """`[int(n) for n in x.shape]` and `h, w = map(int, x.shape[2:])`."""
    syntax, call = draft.syntax, draft.call
    match syntax.parent(call), call:
        case (
            ast.ListComp(generators=[ast.comprehension(ast.Name(id=name), shape, [])]) as whole,
            ast.Call(func=ast.Name(id="int"), args=[ast.Name(id=used)], keywords=[]),
        ) if name == used and whole.elt is call:
            text, node = f"list({draft.code(shape)})", cast(ast.expr, whole)
        case (
            ast.Assign(targets=[ast.Tuple()]) | ast.Call(func=ast.Name(id="list" | "tuple")),
            ast.Call(func=ast.Name(id="map"), args=[ast.Name(id="int"), shape]),
        ):
            text, node = draft.code(shape), call
        case _:
            raise Unsuitable
    require(numbers.is_shape(syntax, shape) and not syntax.mentions(draft.function, "range"))
    _show_shape(draft, shape)
    draft.replace(node, text)
    return "drop `int`, as sizes are whole already"


def needless_int(draft: Draft) -> str:
    size = only_argument(draft, "int", "math.ceil", "math.floor", "round")
    uses.require_symbolic_use(draft, draft.call)
    numbers.require_whole(draft, size, as_size=uses.serves_as_size(draft.syntax, with_int(draft)))
    draft.replace(with_int(draft), draft.code(size))
    return f"drop `{called_name(draft.call)}()`, as the size is whole already"


def needless_float(draft: Draft) -> str:
    size = only_argument(draft, "float")
    uses.require_symbolic_use(draft, draft.call)
    require(draft.gives_nothing_but(size, Size))
    numbers.show_number(draft, size)
    try:
        _require_float_result(draft, draft.call)
    except Unsuitable:
        require(all(_sets_a_dtype(draft, use) for use in uses.uses(draft.syntax, draft.call)))
        draft.not_for("onnx", "onnx-legacy")  # It cannot multiply integers by a symbolic float.
        draft.replace(draft.call, f"{draft.code(size, PRODUCT)} * 1.0")
        return "make the float by arithmetic, which stays in the graph"
    draft.replace(draft.call, draft.code(size))
    return "drop `float()`, which the arithmetic does not need"


def _sets_a_dtype(draft: Draft, use: ast.expr) -> bool:
    """In `torch.tensor(n)`, or beside a tensor of integers, an `int` would give another one."""
    step = draft.syntax.parent(use)
    if isinstance(step, ast.BinOp):
        return any(seen_tensors(draft, side) for side in (step.left, step.right))
    return draft.callee(step) == "torch.tensor"


def _require_float_result(draft: Draft, node: ast.expr) -> None:
    """An `int` will do for a `float` only where the next step gives a `float` either way."""
    if isinstance(holder := draft.syntax.parent(node), ast.Assign | ast.AnnAssign):
        # TorchScript gives a name one type.
        names = getattr(holder, "targets", [None])
        require(all(isinstance(n, ast.Name) and len(draft.syntax.stores(n)) == 1 for n in names))
    for use in uses.uses(draft.syntax, node):
        match draft.syntax.parent(use):
            case ast.BinOp(op=ast.Div()):
                pass
            case ast.AugAssign(op=ast.Div(), value=divisor) if divisor is use:
                pass
            case ast.BinOp(left=left, right=right) as step:
                other = right if use is left else left
                if not isinstance(number(other), float):
                    require(draft.gives_nothing_but(other, Size | Plain | Const))
                    _require_float_result(draft, step)
                    numbers.show_number(draft, other)
            case ast.Call(keywords=[]) as call if draft.callee(call) in _TAKE_EITHER or (
                called_name(call) in ("div", "div_") and operand_of(draft.syntax, call)[0]
            ):
                pass
            case _:
                raise Unsuitable


def square_root(draft: Draft) -> str:
    size = only_argument(draft, "math.sqrt", "numpy.sqrt")
    _require_plain_use(draft)
    require(not uses.is_rounded(draft.syntax, draft.call))
    require(draft.gives_nothing_but(size, Size))
    if draft.callee(draft.call) == "numpy.sqrt":
        numbers.require_whole(draft, size)
        numpy_numbers.require_replaceable(draft, draft.call, is_float=True)
    else:
        numbers.show_number(draft, size)
    numbers.require_nonnegative(draft, size, Evidence.AGAINST)
    draft.replace(draft.call, f"{draft.code(size, ATOM)} ** 0.5")
    return "take the root with `** 0.5`"


def power(draft: Draft) -> str:
    call = draft.call
    require(draft.callee(call) == "math.pow" and len(call.args) == 2 and not is_open_ended(call))
    base, exponent = call.args
    value = number(exponent)
    require(value is not None)
    numbers.show_number(draft, base)
    if (value or 0) % 1:  # Of a negative number, `**` gives a complex root.
        numbers.require_nonnegative(draft, base)
    _require_plain_use(draft)
    draft.replace(call, f"{draft.code(base, ATOM)} ** {float(value or 0)}")
    return "raise to the power with `**`"


def product(draft: Draft) -> str:
    call = draft.call
    if isinstance(call.func, ast.Attribute) and call.func.attr == "numel" and not call.args:
        sizes = call.func.value
    else:
        sizes = only_argument(draft, "numpy.prod")
    draft.not_for("script")
    if isinstance(sizes, ast.Tuple | ast.List):
        for each in sizes.elts:
            numbers.require_whole(
                draft, each, as_size=uses.serves_as_size(draft.syntax, with_int(draft))
            )
    else:
        _show_shape(draft, sizes)
    whole = with_int(draft)
    _require_plain_use(draft, whole)
    if whole is call and draft.callee(call) == "numpy.prod":
        is_filled = getattr(sizes, "elts", None) or ranks.has_axes(draft, sizes)
        numpy_numbers.require_replaceable(
            draft, call, is_float=False, empty=None if is_filled else sizes
        )
    draft.replace(whole, f"{module_name(draft, 'math')}.prod({draft.code(sizes)})")
    return "multiply the sizes with `math.prod`"


def _show_shape(draft: Draft, sizes: ast.expr) -> None:
    owner = numbers.shape_owner(draft.syntax, sizes)
    is_doubtful = any(has_own_member(draft.syntax, name) for name in ("shape", "size"))
    if owner is None or (is_doubtful and kind_of(draft, owner) < Kind.TENSOR):
        draft.assume(f"{draft.quote(sizes)} is always a shape")


def _require_plain_use(draft: Draft, node: ast.expr | None = None) -> None:
    """A NumPy number has methods that a Python number lacks."""
    syntax, node = draft.syntax, node or draft.call
    uses.require_symbolic_use(draft, node)
    for use in uses.final_uses(syntax, node, (ast.operator,)):
        parent = syntax.parent(use)
        if isinstance(parent, ast.Attribute):
            is_tensor = bool(seen_tensors(draft, use))
            require(
                is_tensor or (parent.attr in TENSOR_METHODS - {"item"} and not draft.values(use))
            )
