"""How many axes a tensor has for every caller, where the source shows it."""

import ast
import re
from functools import reduce

from tslint.analysis.library.vocabulary import REDUCTIONS, SAME_SHAPE
from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.rewrites.draft import Draft
from tslint.rules.rewrites.facts import numbers, tensor_kinds
from tslint.rules.rewrites.facts.origins import origins_of, reads_a_shape
from tslint.rules.rewrites.facts.reaching import witnesses
from tslint.rules.rewrites.syntax_tree import Syntax, number

_LISTS_ITS_AXES = re.compile(r"view|reshape|expand|permute|(new_)?(zeros|ones|empty)|randn?")
_KEEPS_THE_RANK = re.compile(r"Linear|Conv\w*|\w+Norm\w*|\w+Pool\dd")
_MOST_AXES = 8


def shown_rank(draft: Draft, node: ast.expr, depth: int = 8) -> int | None:
    if not depth:
        return None
    if numbers.is_number(draft, node):
        return 0
    match node:
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]):
            sides = [shown_rank(draft, side, depth - 1) for side in (left, right)]
            is_known = None not in sides and not isinstance(operator, ast.MatMult)
            return max(side or 0 for side in sides) if is_known else None
        case ast.UnaryOp(ast.USub() | ast.Invert(), inner):
            return shown_rank(draft, inner, depth - 1)
        case ast.Subscript(whole, index):
            rank, added = shown_rank(draft, whole, depth - 1), _axes_added(draft, index)
            return None if rank is None or added is None else rank + added
        case ast.Call() if not is_open_ended(node):
            return _of_call(draft, node, depth - 1)
    for holder in _shape_users(draft.syntax, node):
        match holder:
            case ast.Assign([ast.Tuple(names)]) if not any(
                isinstance(n, ast.Starred) for n in names
            ):
                return len(names)
    origins = origins_of(draft.syntax, node) or ()
    found = {shown_rank(draft, n, depth - 1) if isinstance(n, ast.expr) else None for n in origins}
    return found.pop() if len(found) == 1 else None


def least_rank(draft: Draft, node: ast.expr) -> int:
    """Its rank, or else the axes that a slice keeps or that the function reads."""
    if (rank := shown_rank(draft, node)) is not None:
        return rank
    if isinstance(node, ast.Subscript):
        return sum(
            isinstance(each, ast.Slice) for each in getattr(node.slice, "elts", [node.slice])
        )
    least = 0
    for holder in _shape_users(draft.syntax, node):
        match holder:
            case ast.Subscript(_, index) | ast.Call(ast.Attribute(attr="size"), [index]):
                if isinstance(axis := number(index), int):
                    least = max(least, axis + 1, -axis)
    return least


def _shape_users(syntax: Syntax, tensor: ast.expr) -> list[ast.AST]:
    """What holds each `x.shape` and `x.size()` that runs with it, and each `x.size(axis)`."""
    found = []
    for member in map(syntax.parent, witnesses(syntax, tensor)):
        if isinstance(member, ast.Attribute) and member.attr in ("shape", "size"):
            read = syntax.parent(member) if member.attr == "size" else member
            is_whole = isinstance(read, ast.expr) and reads_a_shape(read)
            found.append(syntax.parent(read) if is_whole else read)
    return found


def _axes_added(draft: Draft, index: ast.expr) -> int | None:
    added = 0
    for part in getattr(index, "elts", [index]) if isinstance(index, ast.Tuple) else [index]:
        if isinstance(part, ast.Constant) and part.value in (None, ...):
            added += part.value is None
        elif not isinstance(part, ast.Slice):
            if numbers.whole(draft, part) is not numbers.Evidence.SHOWN:
                return None
            added -= 1
    return added


def _of_call(draft: Draft, call: ast.Call, depth: int) -> int | None:
    if layers := tensor_kinds.layers_called(draft, call):
        is_kept = call.args and all(map(_KEEPS_THE_RANK.fullmatch, layers))
        return shown_rank(draft, call.args[0], depth) if is_kept else None
    name, (operand, rest) = called_name(call), tensor_kinds.operand_of(draft.syntax, call)
    if operand is None:
        return None
    is_function = rest != call.args
    if is_function and name in ("arange", "linspace"):
        return 1
    if _LISTS_ITS_AXES.fullmatch(name):
        sizes = call.args if is_function and name not in ("reshape", "permute") else rest
        if len(sizes) == 1 and numbers.whole(draft, sizes[0]) is not numbers.Evidence.SHOWN:
            sizes = getattr(sizes[0], "elts", [])
        return None if any(isinstance(n, ast.Starred) for n in sizes) else len(sizes) or None
    if name in REDUCTIONS and not rest and not call.keywords:
        return 0
    rank = shown_rank(draft, operand, depth)
    if rank is None or name in SAME_SHAPE - {"clamp", "clip", "clamp_min", "clamp_max"}:
        return rank
    if name.startswith(("clamp", "clip")):
        bounds = [*rest, *(each.value for each in call.keywords)]
        return rank if all(numbers.is_number(draft, each) for each in bounds) else None
    if name in REDUCTIONS and name not in ("max", "min", "median", "norm", "std", "var"):
        axes = argument(call, is_function, "dim")
        keeps = argument(call, is_function + 1, "keepdim") or ast.Constant(False)
        listed = getattr(axes, "elts", [axes])
        if isinstance(keeps, ast.Constant) and listed and None not in map(number, listed):
            return rank if keeps.value else max(rank - len(listed), 0)
    return rank + 1 if name == "unsqueeze" else None


def has_axes(draft: Draft, shape: ast.expr) -> bool:
    """Whether this shape, or this slice of one, is known not to be empty."""
    tensor = numbers.shape_owner(draft.syntax, shape)
    if tensor is None:
        return False
    cuts: list[slice] = []
    while not reads_a_shape(shape := draft.syntax.definition(shape)):
        match shape:
            case ast.Subscript(shape, ast.Slice(lower, upper, step)):
                if step or any(n and not isinstance(number(n), int) for n in (lower, upper)):
                    return False
                cuts.insert(0, slice(number(lower), number(upper)))
            case ast.Call(args=[shape]):
                pass
    least = least_rank(draft, tensor)
    ranks = range(least, least + (_MOST_AXES if shown_rank(draft, tensor) is None else 1))
    return all(reduce(lambda axes, cut: axes[cut], cuts, range(rank)) for rank in ranks)
