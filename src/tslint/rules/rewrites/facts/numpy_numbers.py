"""Where a Python number would not do for the one that NumPy gave."""

import ast

from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.facts import tensors, uses
from tslint.rules.rewrites.syntax_tree import is_store, number

_KEEP_THE_DTYPE = ("tensor", "as_tensor", "asarray")
_PASS_IT_ON = ("min", "max", "abs", "sum", "tuple", "list")
_DIVISIONS = (ast.Div, ast.FloorDiv, ast.Mod)


def require_replaceable(
    draft: Draft, node: ast.expr, *, is_float: bool, empty: ast.expr | None = None, depth: int = 8
) -> None:
    """Follows it through arithmetic to where it is used.

    `empty` is a shape that may have no axes, so that its product was the `float` 1.0.
    """
    syntax = draft.syntax
    require(depth)
    for use in uses.uses(syntax, node):
        step = syntax.parent(use)
        if isinstance(step, ast.keyword):
            step = syntax.parent(step)
        carried: ast.expr | None = None
        divides = isinstance(getattr(step, "op", None), ast.Div)
        match step:
            case ast.BinOp(left, sign, right) | ast.AugAssign(left, sign, right):
                other = right if use is left else left
                is_tensor = _is_tensor(draft, other)
                if not is_tensor and _may_raise(sign, right, is_left=use is left):
                    draft.assume(f"{draft.quote(draft.call)} is never 0")
                divides |= tensors.is_floating(draft, other)
                if not is_tensor and isinstance(step, ast.BinOp):
                    carried = step
                elif not is_tensor:
                    _leaves_sight(draft)
                elif empty and not divides:
                    draft.assume(f"{draft.quote(empty)} is never empty")
            case ast.UnaryOp() | ast.Tuple() | ast.List() | ast.Starred() | ast.ListComp():
                carried = step
            case ast.Call() if draft.callee(step) in _PASS_IT_ON:
                carried = step
            case ast.Call() if called_name(step) in _KEEP_THE_DTYPE:
                if not any(each.arg == "dtype" for each in step.keywords):
                    require(not is_float)  # It made a float64 tensor, and would make a float32 one.
                    if empty:
                        draft.assume(f"{draft.quote(empty)} is never empty")
            case ast.Call() if draft.callee(step) or called_name(step) in TENSOR_METHODS:
                if empty and called_name(step) in ("full", "arange", "mul", "add", "sub"):
                    draft.assume(f"{draft.quote(empty)} is never empty")
            case ast.Compare() | ast.Slice() | ast.Subscript() | ast.FormattedValue():
                pass
            case _:
                _leaves_sight(draft)
        if carried:
            require_replaceable(
                draft,
                carried,
                is_float=is_float or divides,
                empty=None if divides else empty,
                depth=depth - 1,
            )


def _leaves_sight(draft: Draft) -> None:
    if draft.syntax.facts.names("^(as_)?tensor$"):
        draft.assume("no tensor takes its dtype from this number")


def _is_tensor(draft: Draft, node: ast.expr) -> bool:
    """The target of `x /= n` is not evaluated, so its other mentions speak for it."""
    reads = draft.syntax.reads(node) if isinstance(node, ast.Name) and is_store(node) else [node]
    return any(tensors.seen_tensors(draft, each) for each in reads)


def _may_raise(sign: ast.operator, right: ast.expr, *, is_left: bool) -> bool:
    """For 0, NumPy gives infinity where Python raises."""
    if is_left:
        return isinstance(sign, ast.Pow) and (number(right) or -1) < 0
    return isinstance(sign, _DIVISIONS)
