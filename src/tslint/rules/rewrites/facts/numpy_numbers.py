"""Where a Python number would not do for the one that NumPy gave."""

import ast

from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.facts import numbers, uses
from tslint.rules.rewrites.facts.numbers import Evidence
from tslint.rules.rewrites.facts.tensor_kinds import Kind, is_floating, seen_tensors, show_kind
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
        step = syntax.taker_of(use)
        carried: ast.expr | None = None
        divides = isinstance(getattr(step, "op", None), ast.Div)
        match step:
            case ast.BinOp(left, sign, right) | ast.AugAssign(left, sign, right):
                other = right if use is left else left
                is_tensor = _show_operand(draft, other)
                if not is_tensor:
                    _show_no_error(draft, left, sign, right, is_left=use is left)
                divides |= is_floating(draft, other)
                if not is_tensor and isinstance(step, ast.BinOp):
                    carried = step
                elif not is_tensor:
                    _leaves_sight(draft)
                elif empty and not divides:
                    draft.assume(f"{draft.quote(empty)} is never empty")
            case ast.Call() if draft.callee(step) in ("min", "max") and not all(
                n is use or numbers.is_number(draft, n) for n in step.args
            ):
                _leaves_sight(draft)
            case ast.UnaryOp() | ast.Tuple() | ast.List() | ast.Starred() | ast.ListComp():
                carried = step
            case ast.Call() if draft.callee(step) in _PASS_IT_ON:
                carried = step
            case ast.Call() if called_name(step) in _KEEP_THE_DTYPE:
                if not any(each.arg == "dtype" for each in step.keywords):
                    require(not is_float, "{} would make float32 in place of float64", step)
                    if empty:
                        draft.assume(f"{draft.quote(empty)} is never empty")
            case ast.Call() if _takes_any_number(draft, step):
                if empty and called_name(step) in ("full", "arange", "mul", "add", "sub"):
                    draft.assume(f"{draft.quote(empty)} is never empty")
            case ast.Compare(left, _, [right]):
                # Of two numbers NumPy makes a truth value of its own, for which `~` and `+` differ.
                is_test = isinstance(
                    syntax.parent(step), ast.If | ast.IfExp | ast.While | ast.Assert
                )
                if not _show_operand(draft, right if use is left else left) and not is_test:
                    _leaves_sight(draft)
            case ast.Slice() | ast.FormattedValue(conversion=-1):
                pass
            case ast.Subscript(slice=index) if index is use:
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
    draft.assume("no other code needs it to be a NumPy number")


def _takes_any_number(draft: Draft, call: ast.Call) -> bool:
    name = draft.callee(call)
    is_method = not name and called_name(call) in TENSOR_METHODS
    return is_method or name in ("int", "float") or name.startswith(("torch.", "math."))


def _show_operand(draft: Draft, node: ast.expr) -> bool:
    """Whether it is a tensor. A float32 array would be promoted by NumPy's number alone."""
    # The target of `x /= n` is not evaluated, so its other mentions speak for it.
    reads = draft.syntax.reads(node) if isinstance(node, ast.Name) and is_store(node) else [node]
    if any(seen_tensors(draft, each) for each in reads):
        show_kind(draft, node, Kind.TENSOR)
        return True
    numbers.show_number(draft, node)
    return False


def _show_no_error(
    draft: Draft, left: ast.expr, sign: ast.operator, right: ast.expr, *, is_left: bool
) -> None:
    """NumPy gives infinity or NaN where Python raises, or gives a complex number."""
    exponent = number(right) if isinstance(sign, ast.Pow) else 1
    if (exponent is None or exponent < 0) if is_left else isinstance(sign, _DIVISIONS):
        draft.assume(f"{draft.quote(left if is_left else right)} is never 0")
    if exponent is None or exponent % 1:
        numbers.require_nonnegative(draft, left, Evidence.AGAINST)
