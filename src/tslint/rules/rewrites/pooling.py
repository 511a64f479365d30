"""A pooling whose kernel is the whole input, which an exported program cannot vary."""

import ast
import re

from tslint.rules.ast_calls import argument, is_open_ended
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.reaching import reaching, same_value
from tslint.rules.rewrites.syntax_tree import Syntax, is_pure, number

TensorAxis = tuple[ast.expr, float | None]
"""A tensor, and the index of one of its axes."""


def whole_axes(draft: Draft) -> str:
    call, syntax = draft.call, draft.syntax
    found = required(re.fullmatch(r"torch\.[\w.]*\b(avg|max)_pool(\d)d", draft.callee(call)))
    tensor, kernel = required(argument(call, 0, "input")), argument(call, 1, "kernel_size")
    stride = argument(call, 2, "stride")  # With one window, it does nothing.
    require(not is_open_ended(call) and (stride is None or is_pure(stride)))
    require(len(call.args) + len(call.keywords) == 2 + bool(stride))
    rank = int(found[2])
    axes = _axes(syntax, required(kernel), rank)
    require(all(same_value(syntax, owner, tensor) for owner, _ in axes))
    require([index for _, index in axes] in (list(range(2, 2 + rank)), list(range(-rank, 0))))
    method = "mean" if found[1] == "avg" else "amax"
    last = tuple(range(-rank, 0)) if rank > 1 else -1
    draft.replace(call, f"{draft.code(tensor, ATOM)}.{method}({last}, keepdim=True)")
    draft.assume(f"{draft.quote(tensor)} has a batch axis")
    if method == "amax":
        draft.assume("equal maxima may share the gradient")
    return f"pool the whole input with `{method}`"


def _axes(syntax: Syntax, kernel: ast.expr, rank: int) -> list[TensorAxis]:
    match syntax.definition(kernel):
        case ast.Tuple(sizes) | ast.List(sizes):
            return [_axis(syntax, each) for each in sizes]
        case ast.Subscript(shape, ast.Slice(ast.expr() as first, None, None)):
            start = required(number(first))
            return [(_owner(shape), start + offset) for offset in range(rank)]
    return [_axis(syntax, kernel)]


def _axis(syntax: Syntax, size: ast.expr) -> TensorAxis:
    match syntax.definition(size):
        case ast.Call(ast.Attribute(tensor, "size"), [index], []):
            return _without_data(tensor), number(index)
        case ast.Subscript(shape, index):
            return _owner(shape), number(index)
        case ast.Name() as name if len(binders := reaching(syntax, name)) == 1:
            match syntax.parent(syntax.parent(binders[0])):
                case ast.Assign([ast.Tuple(names)], shape) if binders[0] in names:
                    require(not any(isinstance(each, ast.Starred) for each in names))
                    return _owner(shape), list[ast.AST](names).index(binders[0]) - len(names)
    raise Unsuitable


def _owner(shape: ast.expr) -> ast.expr:
    match shape:
        case ast.Attribute(tensor, "shape") | ast.Call(ast.Attribute(tensor, "size"), [], []):
            return _without_data(tensor)
    raise Unsuitable


def _without_data(tensor: ast.expr) -> ast.expr:
    return tensor.value if isinstance(tensor, ast.Attribute) and tensor.attr == "data" else tensor
