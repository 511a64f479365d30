"""A branch that only saves work, so that an export can always take its general side."""

import ast
import re
from collections.abc import Iterator, Sequence
from enum import Enum, auto

from tslint.analysis.values import Const, Plain, Seq, Size, Sizes, Tensor, present
from tslint.rules.ast_calls import argument, called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.choices import branch_of, sides_of
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.export_mode import decide
from tslint.rules.rewrites.facts.attribute_writers import require_sole_writer
from tslint.rules.rewrites.size_branches import adds_nothing, ranks_of
from tslint.rules.rewrites.syntax_tree import is_pure, negation, number

_EMPTY = re.compile(r"(new_)?(zeros|empty)(_like)?")
_REFUSES_NOTHING = re.compile(r"a?(min|max)|arg(min|max)|median|topk|kthvalue|item|quantile")
"""These raise for a tensor with no elements."""
_RESIZES = re.compile(r"interpolate|upsample\w*|resize|adaptive_\w+_pool\dd")


class _Case(Enum):
    """What the test singles out."""

    NOTHING_SELECTED = auto()
    NOTHING_MASKED = auto()
    SAME_TENSORS = auto()
    SAME_SIZES = auto()


def general_side(draft: Draft) -> str:
    branch = branch_of(draft)
    test = _varying_part(draft, branch.test)
    holds, fails = sides_of(draft, branch)
    if draft.on_trial:
        require(_work(holds) != _work(fails))
        is_general = _work(holds) > _work(fails)
        require(
            not any(
                isinstance(n, ast.Raise | ast.Break) for n in nodes_in([*holds, *fails], ast.AST)
            )
        )
    else:
        case, is_special = _special_case(draft, test)
        special, general = (holds, fails) if is_special else (fails, holds)
        _require_shortcut(draft, case, test if is_special else negation(test), special, general)
        is_general = not is_special
    require_sole_writer(draft, [*holds, *fails])
    decide(draft, test, is_general)
    draft.assume("the other side only saves work, and gives the same result")
    return "always take the general side while exporting"


def _work(code: Sequence[ast.AST]) -> int:
    return sum(
        isinstance(node, ast.Call | ast.BinOp | ast.Slice) for node in nodes_in(code, ast.AST)
    )


def _varying_part(draft: Draft, test: ast.expr) -> ast.expr:
    """Of `mask is None or mask.all()`, only the second may be decided."""
    if isinstance(test, ast.BoolOp):
        varying = [each for each in test.values if _varies(draft, each)]
        if len(varying) == 1:
            return _varying_part(draft, varying[0])
        require(isinstance(test.op, ast.And) or len(varying) == len(test.values))
    return test


def _varies(draft: Draft, test: ast.expr) -> bool:
    if isinstance(test, ast.UnaryOp):
        return _varies(draft, test.operand)
    is_recorded = any(isinstance(present(n), Size | Tensor) for n in draft.values(test))
    return is_recorded or draft.callee(test) == "torch.equal"


def _special_case(draft: Draft, test: ast.expr) -> tuple[_Case, bool]:
    """Also whether the test holds in that case."""
    match draft.syntax.definition(test):
        case ast.UnaryOp(ast.Not(), inner):
            case, holds = _special_case(draft, inner)
            return case, not holds
        case ast.BoolOp(sign, parts):
            found = {_special_case(draft, each) for each in parts if _varies(draft, each)}
            require(len(found) == 1)
            case, holds = found.pop()
            require(isinstance(sign, ast.And) == holds)
            return case, holds
        case ast.Call() as call if draft.callee(call) == "torch.equal":
            return _Case.SAME_TENSORS, True
        case ast.Call(ast.Attribute(owner, "any" | "all" as name), args) as call:
            mask = args[0] if draft.callee(call) and args else owner
            require(not re.search(r"is(nan|inf|finite)", ast.unparse(mask)))
            if name == "any":
                return _Case.NOTHING_SELECTED, False
            require(not isinstance(mask, ast.Compare) or _tests_for_ones(mask))
            return _Case.NOTHING_MASKED, True
        case ast.Compare(count, [ast.Eq() | ast.NotEq() | ast.Gt() as sign], [ast.Constant(0)]) if (
            called_name(count) in ("len", "sum") or draft.gives_size_as_read(count)
        ):
            return _Case.NOTHING_SELECTED, isinstance(sign, ast.Eq)
        case ast.Compare(_, [ast.Eq() | ast.NotEq() as sign], _):
            require(draft.gives_nothing_but(test, Size))
            return _Case.SAME_SIZES, isinstance(sign, ast.Eq)
    raise Unsuitable


def _tests_for_ones(test: ast.Compare) -> bool:
    return isinstance(test.ops[0], ast.Eq) and number(test.comparators[0]) == 1


def _require_shortcut(
    draft: Draft, case: _Case, test: ast.expr, special: list[ast.AST], general: list[ast.AST]
) -> None:
    """Looks for signs that the general side does no more in the case for which `test` holds."""
    calls = nodes_in(general, ast.Call)
    require(general and not nodes_in([*special, *general], ast.Break))
    if case is _Case.SAME_SIZES:
        require(special and _layers(special) == _layers(general))
        require(_work(special) < _work(general))
        fits = [call for call in calls if _fits_sizes(draft, test, call)]
        require(fits)
        return
    require(all(map(_is_idle, special)))
    require(_names(draft, [test]) & _names(draft, general))
    if case is _Case.NOTHING_SELECTED:
        require(not any(_REFUSES_NOTHING.fullmatch(called_name(call)) for call in calls))
        require(_gives_nothing(special) or _only_touches_selected(draft, test, general))
    elif case is _Case.NOTHING_MASKED:
        require(all(isinstance(n, ast.Constant) for n in _values(special)))


def _layers(code: Sequence[ast.AST]) -> set[str]:
    callees = (ast.unparse(node.func) for node in nodes_in(code, ast.Call))
    return {each for each in callees if re.fullmatch(r"self\.\w+(\[.*\])?", each)}


def _values(code: Sequence[ast.AST]) -> Iterator[ast.expr]:
    """What it returns or assigns."""
    for part in code:
        value = part if isinstance(part, ast.expr) else getattr(part, "value", None)
        yield from getattr(value, "elts", [value] if value else [])


def _is_idle(code: ast.AST) -> bool:
    if isinstance(code, ast.Continue | ast.Pass):
        return True
    return isinstance(code, ast.expr | ast.Return | ast.Assign) and all(
        isinstance(each, ast.Name | ast.Attribute | ast.Constant)
        or _EMPTY.fullmatch(called_name(each))
        for each in _values([code])
    )


def _gives_nothing(special: Sequence[ast.AST]) -> bool:
    """Whether it makes tensors with no elements, unlike a loss of 0 where a mean would be NaN."""
    values = list(_values(special))
    sizes = ([number(n) for n in nodes_in(getattr(each, "args", []), ast.AST)] for each in values)
    return bool(values) and all(0 in each for each in sizes)


def _only_touches_selected(draft: Draft, test: ast.expr, general: Sequence[ast.AST]) -> bool:
    """Whether each result is written at the selection, or added after it is multiplied by it."""
    selection = _names(draft, [test])
    touched = False
    for statement in general:
        match statement:
            case ast.Assign([ast.Subscript(slice=part)]) | ast.AugAssign(ast.Subscript(slice=part)):
                pass
            case ast.Expr(ast.Call(ast.Attribute(attr="index_add_" | "scatter_add_")) as part):
                pass
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(old), ast.Add(), part)) if (
                name == old
            ):
                require(isinstance(getattr(part, "op", None), ast.Mult))
            case ast.AugAssign(ast.Name(), ast.Add(), ast.BinOp(op=ast.Mult()) as part):
                pass
            case ast.Assign([ast.Name() | ast.Tuple() as target], value):
                made = nodes_in([target], ast.Name)
                inside = set(nodes_in(general, ast.AST))
                require(all(read in inside for n in made for read in draft.syntax.reads(n)))
                selection |= {n.id for n in made if _names(draft, [value]) & selection}
                continue
            case _:
                return False
        require(_names(draft, [part]) & selection)
        touched = True
    return touched


def _names(draft: Draft, code: Sequence[ast.AST]) -> set[str]:
    """Its local names."""
    return {n.id for n in nodes_in(code, ast.Name) if n.id != "self" and draft.syntax.is_local(n)}


def _fits_sizes(draft: Draft, test: ast.expr, call: ast.Call) -> bool:
    """Whether it pads or resizes, and has nothing to do where the test holds."""
    if not draft.callee(call).startswith("torch"):
        return False
    if called_name(call) == "pad":
        amounts, ranks = required(argument(call, 1, "pad")), ranks_of(draft, call.args[0])
        require(adds_nothing(draft, negation(test), amounts, ranks))
        return True
    if not _RESIZES.fullmatch(called_name(call)):
        return False
    size = required(argument(call, 1, "size", "output_size"))
    wanted = _sizes_behind(draft, size)
    is_compared = ast.unparse(size) in map(ast.unparse, ast.walk(test))
    require(is_compared or (wanted and wanted <= _sizes_behind(draft, test)))
    return True


def _sizes_behind(draft: Draft, node: ast.AST) -> set[str]:
    """The reads of a shape, and the names, that it is computed from."""
    if isinstance(node, ast.expr):
        text = ast.unparse(node)
        if draft.gives(node, Const | Plain):
            return set()
        if re.fullmatch(r"[\w.]+\.(shape(\[.*\])?|size\(.*\)(\[.*\])?)", text):
            return {text}
        if isinstance(node, ast.Name):
            value = draft.syntax.definition(node)
            if value is not node and is_pure(value):
                return _sizes_behind(draft, value)
            return {text} if draft.gives_nothing_but(node, Size | Sizes | Seq) else set()
    return {each for part in ast.iter_child_nodes(node) for each in _sizes_behind(draft, part)}
