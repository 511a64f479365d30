"""Where a value goes within its function."""

import ast
import re
from collections.abc import Iterator
from typing import Literal

from tslint.analysis.library.vocabulary import CASTS, SPLITS, TENSOR_METHODS
from tslint.analysis.values import Seq, Sizes, Table, Tensor
from tslint.rules.ast_calls import called_name, given_to
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.syntax_tree import Syntax, end, is_store, start

_COLLECTIONS = (ast.Tuple, ast.List, ast.ListComp, ast.GeneratorExp)
WHOLE_OPERATORS = (ast.Add, ast.Sub, ast.Mult, ast.FloorDiv, ast.Mod)
"""Their result is an `int` just when both operands are."""
_SHAPING = re.compile(
    r"view|reshape|expand|repeat|narrow|unflatten|topk|(new_)?(zeros|ones|empty)|randn?"
)
_VIEWS = (
    CASTS
    | SPLITS
    | frozenset(
        """view view_as reshape reshape_as expand expand_as permute transpose swapaxes t movedim
    moveaxis flatten unflatten squeeze unsqueeze narrow select unfold diagonal contiguous detach
    to type type_as cpu cuda dropout as_tensor Variable""".split()
    )
)
_NEED_A_CONSTANT = re.compile(
    "range|isinstance|str|format|round|divmod|split|chunk|repeat_interleave|[A-Z].*"
)
_ON_A_TENSOR = re.compile(
    r"((torch|th|T|F|np|.*functional)\.)?(reshape|narrow|unflatten|topk|split|chunk|unfold|repeat)"
)
_CONSTANT_KEYWORDS = ("scale_factor", "scale", "groups", "padding", "p", "eps", "output_size")


def uses(syntax: Syntax, node: ast.expr, seen: set[ast.expr] | None = None) -> Iterator[ast.expr]:
    """The expressions that stand for this value where it is used, past any local names."""
    seen = set() if seen is None else seen
    if node in seen:
        return
    seen.add(node)
    parent = syntax.parent(node)
    if isinstance(parent, ast.IfExp) and node is not parent.test:
        yield from uses(syntax, parent, seen)
        return
    names = _names_for(syntax, node)
    if names is None:
        yield node
    for name in names or ():
        for read in later_mentions(syntax, name):
            yield from uses(syntax, read, seen)


def later_mentions(syntax: Syntax, name: ast.Name) -> list[ast.expr]:
    """Where what `name` holds after its statement may be read, or updated as in `name += 1`."""
    statement, loops = syntax.statement_of(name), syntax.in_loop(name)
    stores = [each for each in syntax.stores(name) if start(each) >= end(statement)]
    updates = [each for each in stores if isinstance(syntax.parent(each), ast.AugAssign)]
    rebound = [each for each in stores if each not in updates and syntax.dominates(name, each)]
    return [
        read
        for read in (*syntax.reads(name), *updates)
        if loops or start(read) >= end(statement)
        if not any(syntax.dominates(store, read) for store in rebound)
    ]


def _names_for(syntax: Syntax, node: ast.expr) -> list[ast.Name] | None:
    parent, targets = syntax.parent(node), []
    if isinstance(parent, ast.Assign) and node is parent.value:
        targets = parent.targets
    elif isinstance(parent, ast.AnnAssign) and node is parent.value:
        targets = [parent.target]
    elif isinstance(parent, _COLLECTIONS):
        match syntax.parent(parent):
            case ast.Assign(targets=[ast.Tuple(elts=parts)]):
                items = getattr(parent, "elts", ())
                targets = [parts[items.index(node)]] if len(items) == len(parts) else parts
    names = [target for target in targets if isinstance(target, ast.Name)]
    return names if targets and len(names) == len(targets) else None


def final_uses(
    syntax: Syntax, node: ast.expr, operators: tuple[type, ...], depth: int = 12
) -> list[ast.expr]:
    """As `uses`, but also past these operators and into tuples and lists."""
    found = []
    for use in uses(syntax, node):
        parent = syntax.parent(use)
        computes = isinstance(parent, ast.BinOp | ast.UnaryOp) and isinstance(parent.op, operators)
        carries = computes or isinstance(parent, (*_COLLECTIONS, ast.Starred))
        carries |= called_name(parent) in ("tuple", "list")
        if carries and depth and isinstance(parent, ast.expr) and not syntax.in_loop(use):
            found += final_uses(syntax, parent, operators, depth - 1)
        elif carries and depth and isinstance(parent, ast.expr):
            found += final_uses(syntax, parent, operators, min(depth - 1, 3))
        else:
            found.append(use)
    return found


def receiver_of(syntax: Syntax, use: ast.expr) -> tuple[str, str | None]:
    """The name of the call that takes this argument, and its keyword."""
    parent = syntax.parent(use)
    if isinstance(parent, ast.keyword):
        return called_name(syntax.parent(parent)), parent.arg
    if not isinstance(parent, ast.Call) or use not in parent.args:
        return "", None
    is_operand = use is parent.args[0] and _ON_A_TENSOR.fullmatch(ast.unparse(parent.func))
    return "" if is_operand else called_name(parent), None


def is_taken_as_size(syntax: Syntax, use: ast.expr, within: ast.Call | None = None) -> bool:
    """Whether torch wants an integer here, and takes a tensor that holds one as well.

    `within` is the call, where `use` may be an item of one of its arguments.
    """
    parent = syntax.parent(use)
    if within and parent is not within and isinstance(parent, ast.expr):
        use, parent = parent, within
    if isinstance(parent, ast.Slice):
        return True
    call = syntax.parent(parent) if isinstance(parent, ast.keyword) else parent
    if not isinstance(call, ast.Call) or not _may_be_torch(syntax, call):
        return False
    name, keyword = receiver_of(syntax, use)
    if name in ("pad", "interpolate"):
        return call.args[1:2] == [use] or keyword in ("pad", "size")
    return bool(_SHAPING.fullmatch(name)) and keyword in (None, "size", "k", "length")


def _may_be_torch(syntax: Syntax, call: ast.Call) -> bool:
    """False for a function or method that only has the name of an operator."""
    if name := syntax.facts.full_name(call.func):
        return name.startswith("torch.")
    is_method = isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) != "self"
    return is_method and called_name(call) not in syntax.facts.defined_members


def serves_as_size(syntax: Syntax, node: ast.expr) -> bool:
    return all(is_taken_as_size(syntax, use) for use in final_uses(syntax, node, WHOLE_OPERATORS))


def is_rounded(syntax: Syntax, node: ast.expr) -> bool:
    """Whether this number, or one that is computed from it, is made whole."""
    takers = {receiver_of(syntax, use)[0] for use in final_uses(syntax, node, (ast.operator,))}
    return not takers.isdisjoint(("int", "round", "ceil", "floor", "trunc"))


def may_be_saved(draft: Draft, node: ast.expr, depth: int = 6) -> bool:
    """Whether autograd may keep this tensor, which needs no gradient, for that of another."""
    syntax = draft.syntax
    for use in uses(syntax, node):
        step = syntax.parent(use)
        if isinstance(step, ast.Attribute) and isinstance(call := syntax.parent(step), ast.Call):
            if call.func is not step or nodes_in(given_to(call), ast.Name):
                return True
            if step.attr in _VIEWS and (not depth or may_be_saved(draft, call, depth - 1)):
                return True
        elif (
            not depth
            or not isinstance(step, ast.Subscript)
            or step.value is not use
            or may_be_saved(draft, step, depth - 1)
        ):
            return True
    return False


def is_view(node: ast.expr) -> bool:
    """Whether it may share its memory with another tensor."""
    return isinstance(node, ast.Name | ast.Subscript | ast.Attribute) or called_name(node) in _VIEWS


def require_symbolic_use(draft: Draft, node: ast.expr) -> None:
    """The number must not go on to something that would freeze or refuse it anyway."""
    syntax = draft.syntax
    reached = final_uses(syntax, node, (ast.operator, ast.USub))
    require(reached)
    tested = (isinstance(syntax.parent(use), ast.Compare | ast.If | ast.BoolOp) for use in reached)
    require(not all(tested), "the number is only tested, and a branch on it is frozen either way")
    for use in reached:
        name, keyword = receiver_of(syntax, use)
        is_legacy = name.endswith("Tensor")
        reason = "the number goes on to `{}`, which may need a plain Python number"
        require(is_legacy or not _NEED_A_CONSTANT.fullmatch(name), reason, name)
        require(keyword not in _CONSTANT_KEYWORDS, reason, f"{keyword}=")
        require(not _is_key(draft, use), "the number is a key, and a traced one matches no other")


def _is_key(draft: Draft, use: ast.expr) -> bool:
    """Whether the value is hashed. Where it indexes an unknown container, it is assumed not."""
    match parent := draft.syntax.parent(use):
        case ast.Subscript(value=container) if container is not use:
            seen = draft.values(container)
            if not draft.gives_nothing_but(container, Tensor | Seq | Sizes):
                draft.assume(f"{draft.quote(container)} is no dict")
            return any(isinstance(each, Table) for each in seen)
        case ast.Compare(ops=[ast.In() | ast.NotIn()], comparators=[container]):
            return container is not use and not draft.gives(container, Seq | Sizes)
        case ast.Dict(keys=keys):
            return use in keys
        case ast.DictComp(key=key):
            return use is key
    is_looked_up = receiver_of(draft.syntax, use)[0] in ("get", "setdefault")
    return is_looked_up or isinstance(parent, ast.Set | ast.SetComp)


def changes(draft: Draft, node: ast.expr, depth: int = 8) -> Literal["no", "maybe", "yes"]:
    """Whether this tensor, or a view of it, is changed in place. `maybe` if it leaves sight."""
    found = {_change_by(draft, use, depth) for use in uses(draft.syntax, node)}
    return "yes" if "yes" in found else "maybe" if "maybe" in found else "no"


def _change_by(draft: Draft, use: ast.expr, depth: int) -> str:
    syntax = draft.syntax
    parent = syntax.parent(use)
    is_head = isinstance(parent, ast.Attribute | ast.Subscript) and parent.value is use
    if is_store(use) or (is_head and is_store(parent)):
        return "yes"
    if not depth:
        return "maybe"
    if isinstance(parent, ast.Attribute):
        call = syntax.parent(parent)
        if isinstance(call, ast.Call) and call.func is parent:
            return _change_in_call(draft, call, depth, is_known=parent.attr in TENSOR_METHODS)
        is_view = parent.attr in ("T", "mT", "data", "real", "imag")
        return changes(draft, parent, depth - 1) if is_view else "no"
    if isinstance(parent, ast.expr) and (is_head or isinstance(parent, _COLLECTIONS)):
        return changes(draft, parent, depth - 1)
    if isinstance(call := syntax.taker_of(use), ast.Call):
        if getattr(parent, "arg", None) == "out":
            return "yes"
        name = called_name(call)
        is_method = isinstance(call.func, ast.Attribute) and not draft.callee(call)
        if is_method and name.removesuffix("_") in TENSOR_METHODS | {"copy"}:
            return "no"  # A method changes only the tensor that it is called on.
        is_known = draft.callee(call).startswith("torch.") or draft.callee(call) in ("len", "int")
        return _change_in_call(draft, call, depth, is_known=is_known)
    if isinstance(parent, ast.Assign):
        return "no" if all(isinstance(t, ast.Subscript) for t in parent.targets) else "maybe"
    reads = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.AugAssign, ast.Subscript, ast.Slice, ast.If)
    return "no" if isinstance(parent, reads) else "maybe"


def _change_in_call(draft: Draft, call: ast.Call, depth: int, *, is_known: bool) -> str:
    name = called_name(call)
    is_flagged = any(each.arg == "inplace" for each in call.keywords)
    is_flagged |= "elu" in name and any(getattr(n, "value", None) is True for n in call.args)
    if name.endswith("_") or is_flagged:
        return "yes"
    if name in _VIEWS:
        return changes(draft, call, depth - 1)
    return "no" if is_known else "maybe"
