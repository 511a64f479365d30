"""What an expression most likely gives, by its spelling, where the analysis did not reach it."""

import ast
import re
from collections.abc import Sequence

from tslint.analysis.shapes import UNSEEN
from tslint.analysis.values import (
    PLAIN,
    UNKNOWN,
    Const,
    Device,
    External,
    Seq,
    Size,
    Tensor,
    Value,
    opaque_tensor,
)
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.facts.reaching import reaching
from tslint.rules.rewrites.syntax_tree import Syntax, is_store

_ON_NUMBERS = re.compile(r"int|float|bool|round|abs|min|max|sum|any|all|(math|numpy)\..*")
_AXIS, _NUMBER = Size((UNSEEN,), None, "axis"), Size((UNSEEN,), None)
_SHAPE = Seq([_AXIS], exact=False, kind="size")
_DEEPEST = 12


def guessed(syntax: Syntax, node: ast.expr, depth: int = _DEEPEST) -> Sequence[Value]:
    """In place of `Draft.values`. A wrong guess costs a run, which turns the fix down."""
    if not depth or not hasattr(node, "lineno") or is_store(node):
        return ()

    def of(inner: ast.expr) -> Value:
        return next(iter(guessed(syntax, inner, depth - 1)), UNKNOWN)

    match node:
        case ast.Constant(value):
            return [Const(value)]
        case ast.Name() if syntax.function_of(node) and (binders := reaching(syntax, node)):
            bound = (_bound(syntax, each, depth - 1) for each in binders)
            return [each for each in bound if each is not UNKNOWN] or [UNKNOWN]
        case ast.Name() | ast.Attribute() if name := syntax.facts.full_name(node):
            return [External(name)]
        case ast.Attribute(_, "shape") | ast.Call(ast.Attribute(_, "size"), []):
            return [_SHAPE]
        case ast.Attribute(owner, "device") if type(of(owner)) is Tensor:
            return [Device("captured")]
        case ast.Attribute(owner, name):
            is_held = name in {"weight", "bias", *syntax.facts.buffers, *syntax.facts.parameters}
            is_view = name in ("data", "T", "mT") and type(of(owner)) is Tensor
            return [opaque_tensor(sure=True) if is_held or is_view else PLAIN]
        case ast.Subscript(whole, index) if type(held := of(whole)) is Seq:
            return [held] if isinstance(index, ast.Slice) else held.items
        case ast.Subscript(whole):
            return [of(whole)]
        case ast.Tuple(items) | ast.List(items):
            return [Seq(list(map(of, items)))]
        case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.BoolOp() | ast.IfExp():
            parts = (each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr))
            is_identity = isinstance(getattr(node, "ops", [None])[0], ast.Is | ast.IsNot)
            return [PLAIN if is_identity else _combined(list(map(of, parts)))]
        case ast.Call():
            return [_result(syntax, node, list(map(of, node.args)))]
    return [UNKNOWN]


def _combined(operands: list[Value]) -> Value:
    kinds = set(map(type, operands))
    if Tensor in kinds:
        return opaque_tensor(sure=True)
    items = [item for each in operands if type(each) is Seq for item in each.items]
    return _NUMBER if Size in kinds | set(map(type, items)) else PLAIN


def _result(syntax: Syntax, call: ast.Call, arguments: list[Value]) -> Value:
    name, full_name = called_name(call), syntax.facts.full_name(call.func)
    if name in ("size", "numel") or full_name == "len":
        return _AXIS
    if name.startswith("_size_") or _ON_NUMBERS.fullmatch(full_name):
        result = _combined(arguments)
        return PLAIN if type(result) is Tensor and name not in ("min", "max", "abs") else result
    if name in ("item", "dim", "tolist", "isinstance") or name.startswith("is_"):
        return PLAIN
    is_builtin = full_name in ("range", "zip", "enumerate", "list", "tuple", "map")
    return UNKNOWN if is_builtin else opaque_tensor(sure=True)


def _bound(syntax: Syntax, binder: ast.expr | ast.arg, depth: int) -> Value:
    if isinstance(binder, ast.arg):
        declared = ast.unparse(binder.annotation) if binder.annotation else "Tensor"
        if binder.arg in ("self", "cls", "device", "dtype"):
            return UNKNOWN
        is_tensor = "Tensor" in declared and not re.search(r"(?i)list|tuple|dict", declared)
        return opaque_tensor(sure=True) if is_tensor else PLAIN
    if value := syntax.assigned(binder):
        return next(iter(guessed(syntax, value, depth)), UNKNOWN)
    holder = syntax.parent(binder)
    if isinstance(holder, ast.Tuple) and (value := syntax.assigned(holder)):
        whole = next(iter(guessed(syntax, value, depth)), UNKNOWN)
        return _AXIS if whole is _SHAPE else whole
    if isinstance(holder, ast.For | ast.comprehension):
        return PLAIN if called_name(holder.iter) == "range" else opaque_tensor(sure=True)
    return UNKNOWN
