"""Whether a number is an `int`, and its sign, for every caller and not just those in sight."""

import ast
import re
from collections.abc import Iterator
from enum import IntEnum
from functools import partial

from tslint.analysis.values import Seq, Size, Sizes
from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.facts import uses
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store, number

_DEEPEST = 7
_PICK = ("min", "max", "abs", "_size_min", "_size_max")
_ROUND = re.compile(r"int|math\.(ceil|floor)|_size_(int|ceil|floor|round)")
_TAKES_INTEGERS = re.compile(r"range|split|chunk|unfold|Linear|Embedding|Conv\dd|\w+Pool\dd")


class Whole(IntEnum):
    NO = 0
    """It can be a fraction."""
    UNKNOWN = 1
    LIKELY = 2
    """Every value in sight is an `int`, but another caller could pass a `float`."""
    SURELY = 3


def require_whole(draft: Draft, node: ast.expr) -> None:
    found = whole(draft, node)
    require(found >= Whole.LIKELY)
    if found is Whole.LIKELY:
        draft.assume(f"{draft.quote(node)} is always an `int`")


def whole(draft: Draft, node: ast.expr, depth: int = _DEEPEST) -> Whole:
    if (value := number(node)) is not None:
        return Whole.SURELY if isinstance(value, int) else Whole.NO
    if is_size(draft.syntax, node):
        return Whole.SURELY
    match node:
        case ast.BinOp(op=ast.Div()):
            return Whole.NO
        case ast.BinOp(left=left, op=operator, right=right):
            exponent = number(left if number(left) == 2 else right)
            if isinstance(operator, ast.Pow) and isinstance(exponent, int) and exponent > 0:
                negative = not is_nonnegative(draft, right)
                return Whole.NO if negative else min(whole(draft, n, depth) for n in (left, right))
            if isinstance(operator, uses.WHOLE_OPERATORS):
                return min(whole(draft, left, depth), whole(draft, right, depth))
            return Whole.NO
        case ast.UnaryOp(op=ast.USub(), operand=inner):
            return whole(draft, inner, depth)
        case ast.IfExp(body=one, orelse=other):
            return min(whole(draft, one, depth), whole(draft, other, depth))
        case ast.Call(func=ast.Name(id=name), args=[_, *_] as args, keywords=[]) if name in _PICK:
            return min(whole(draft, each, depth) for each in args)
        case ast.Call():
            is_int = _ROUND.fullmatch(ast.unparse(node.func))
            return Whole.SURELY if is_int else Whole.UNKNOWN
    return _of_variable(draft, node, depth - 1) if depth else Whole.UNKNOWN


def _of_variable(draft: Draft, node: ast.expr, depth: int) -> Whole:
    syntax = draft.syntax
    origins, is_open = origins_of(syntax, node)
    found = [Whole.UNKNOWN if each is None else whole(draft, each, depth) for each in origins]
    lowest = min(found, default=Whole.UNKNOWN)
    if lowest is Whole.NO or (lowest is Whole.SURELY and not is_open):
        return lowest
    if _must_be_int(syntax, node):
        return Whole.SURELY
    seen = draft.values(node)
    as_read = seen and all(isinstance(v, Size) and v.form in ("axis", "count") for v in seen)
    return Whole.LIKELY if as_read or lowest >= Whole.LIKELY else Whole.UNKNOWN


def _must_be_int(syntax: Syntax, node: ast.expr) -> bool:
    """Whether it is declared so, or is used where anything else would raise."""
    if isinstance(node, ast.Name):
        parameter, stores = syntax.parameter(node), syntax.stores(node)
        if len(stores) + bool(parameter) != 1:
            return False
        if parameter and parameter.annotation and ast.unparse(parameter.annotation) == "int":
            return True
        mentions = syntax.reads(node)
    elif isinstance(node, ast.Attribute) and (owner := syntax.class_of(node)):
        alike = syntax.mentions(owner, f".{node.attr}")
        mentions = [n for n in alike if not is_store(n) and ast.unparse(n) == ast.unparse(node)]
    else:
        return False
    reached = (
        use for each in mentions for use in uses.final_uses(syntax, each, uses.WHOLE_OPERATORS)
    )
    return any(
        uses.is_taken_as_size(syntax, use)
        or _TAKES_INTEGERS.fullmatch(uses.receiver_of(syntax, use)[0])
        for use in reached
    )


def is_nonnegative(
    draft: Draft, node: ast.expr, depth: int = _DEEPEST, *, divides: bool = False
) -> bool:
    """A setting or a divisor counts as positive unless the file gives it a value that may not be.

    Any other argument, such as a shift, may be negative where its callers are out of sight.
    """
    if (value := number(node)) is not None:
        return value >= 0
    syntax, holds = draft.syntax, partial(is_nonnegative, draft, depth=depth, divides=divides)
    match node:
        case ast.BinOp(op=ast.Sub()) | ast.UnaryOp():
            return False
        case ast.BinOp(op=ast.Mod(), right=right):
            return holds(right, divides=True)
        case ast.BinOp(left, ast.Div() | ast.FloorDiv(), right):
            return holds(left) and holds(right, divides=True)
        case ast.BinOp(left=one, right=other) | ast.IfExp(body=one, orelse=other):
            return holds(one) and holds(other)
        case ast.Call(args=args):
            return is_size(syntax, node) or (
                called_name(node) in ("int", "float", "min", "max", "ceil", "floor", "prod")
                and all(map(holds, args))
            )
    if is_size(syntax, node) or not depth:
        return True
    holder = node.value if isinstance(node, ast.Subscript) else node
    if not divides and _is_free_argument(draft, holder):
        return False
    return all(each is None or holds(each, depth=depth - 1) for each in origins_of(syntax, node)[0])


def _is_free_argument(draft: Draft, node: ast.expr) -> bool:
    """Whether callers out of sight choose it on each call, and it was not seen to be a size."""
    syntax = draft.syntax
    parameter = syntax.parameter(node) if isinstance(node, ast.Name) else None
    if not parameter or getattr(syntax.function_of(node), "name", "") == "__init__":
        return False
    function = syntax.parent(syntax.parent(parameter))
    name = getattr(function, "name", "")
    is_mentioned = any(syntax.mentions(syntax.tree, word) for word in (name, f".{name}"))
    is_called_here = is_mentioned and None not in _passed(syntax, parameter)
    seen = draft.values(node)
    return not is_called_here and not (
        seen and all(isinstance(v, Size | Sizes | Seq) for v in seen)
    )


def is_shape(syntax: Syntax, node: ast.expr, depth: int = 3) -> bool:
    match node:
        case ast.Attribute(attr="shape"):
            return True
        case ast.Call(func=ast.Attribute(attr="size"), args=[], keywords=[]):
            return True
        case ast.Subscript(value=inner, slice=ast.Slice()):
            return is_shape(syntax, inner, depth)
        case ast.Call(func=ast.Name(id="list" | "tuple"), args=[inner]):
            return is_shape(syntax, inner, depth)
        case ast.Name() if depth and (value := syntax.definition(node)) is not node:
            return is_shape(syntax, value, depth - 1)
    return False


def is_size(syntax: Syntax, node: ast.expr) -> bool:
    match node:
        case ast.Subscript(value=shape, slice=index):
            return not isinstance(index, ast.Slice) and is_shape(syntax, shape)
        case ast.Call(func=ast.Attribute(attr="size")):
            return bool(node.args or node.keywords)
        case ast.Call(func=ast.Attribute(attr="prod"), args=[shape], keywords=[]):
            return is_shape(syntax, shape)
    return called_name(node) in ("len", "numel", "nelement", "dim")


def origins_of(syntax: Syntax, node: ast.expr) -> tuple[list[ast.expr | None], bool]:
    """What a variable is given (None where that is out of sight), and whether callers choose it."""
    match node:
        case ast.Name():
            parameter = syntax.parameter(node)
            stores = syntax.stores(node)
            if not parameter and not stores:
                everywhere = syntax.mentions(syntax.tree, node.id)
                stores = [n for n in everywhere if is_store(n) and not syntax.function_of(n)]
            origins = [each for store in stores for each in _stored(syntax, store)]
            return [*origins, *(_passed(syntax, parameter) if parameter else ())], bool(parameter)
        case ast.Attribute(value=ast.Name(id="self"), attr=name):
            stores = [n for n in syntax.mentions(syntax.tree, f".{name}") if is_store(n)]
            stores += [
                each
                for each in syntax.mentions(syntax.tree, name)
                if is_store(each) and not syntax.function_of(each) and syntax.class_of(each)
            ]
            return [each for store in stores for each in _stored(syntax, store)], False
    return [None], True


def _stored(syntax: Syntax, target: ast.expr) -> Iterator[ast.expr | None]:
    parent = syntax.parent(target)
    holder = syntax.assigned(parent) if isinstance(parent, ast.Tuple | ast.List) else None
    if isinstance(parent, ast.For | ast.comprehension):
        holder = parent.iter
    if value := syntax.assigned(target):
        yield value
    elif isinstance(parent, ast.AugAssign):
        yield ast.BinOp(ast.Constant(1), parent.op, parent.value)
    elif holder and is_shape(syntax, holder):
        yield ast.Constant(1)  # Stands for any size.
    elif isinstance(holder, ast.Tuple | ast.List):
        yield from holder.elts
    else:
        yield None


def _passed(syntax: Syntax, parameter: ast.arg) -> Iterator[ast.expr | None]:
    """Its default, and the argument of each call in the file."""
    signature = syntax.parent(parameter)
    function = syntax.parent(signature)
    if not isinstance(signature, ast.arguments) or not isinstance(function, Function):
        yield None
        return
    positional = [*signature.posonlyargs, *signature.args]
    defaults: dict[ast.arg, ast.expr | None] = {
        **dict(zip(positional[::-1], signature.defaults[::-1], strict=False)),
        **dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True)),
    }
    if default := defaults.get(parameter):
        yield default
    is_bound = bool(positional) and positional[0].arg in ("self", "cls")
    position = positional.index(parameter) - is_bound if parameter in positional else None
    owner, names = syntax.parent(function), [function.name]
    if function.name == "__init__" and isinstance(owner, ast.ClassDef):
        names = [owner.name]
        heirs = (n for n in syntax.mentions(syntax.tree, owner.name))
        if any(isinstance(syntax.parent(each), ast.ClassDef) for each in heirs):
            names.append("__init__")
    elif function.name in ("forward", "__call__"):
        yield None
    for word in (spelling for name in names for spelling in (name, f".{name}")):
        for mention in syntax.mentions(syntax.tree, word):
            call = syntax.parent(mention)
            if isinstance(call, ast.Call) and call.func is mention and not is_open_ended(call):
                if passed := argument(call, position, parameter.arg):
                    yield passed
            elif (
                not isinstance(call, ast.ClassDef | ast.Attribute) and called_name(call) != "super"
            ):
                yield None
