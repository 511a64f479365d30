"""A branch's test as one value in an exported graph, which `and`, `or` and `not` would not be."""

import ast
from itertools import takewhile

from tslint.analysis.values import Const, Plain, Size
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.choices import plain_tensor
from tslint.rules.rewrites.draft import ATOM, SUM, Draft, require
from tslint.rules.rewrites.syntax_tree import COMPARISONS, Located, end, start

_OPPOSITES = {ast.Lt: ">=", ast.LtE: ">", ast.Gt: "<=", ast.GtE: "<", ast.Eq: "!=", ast.NotEq: "=="}
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_OF_SIZES = frozenset(("size", "numel", "dim", "len", "min", "max", "abs", "int", "is_tracing"))


def graph_test(draft: Draft, test: ast.expr, *, negated: bool = False) -> str:
    """A bool in eager mode, or a tensor of one."""
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return graph_test(draft, inner, negated=not negated)
        case ast.BoolOp(sign, parts):
            word, joint = ("and", " & ") if isinstance(sign, ast.And) != negated else ("or", " | ")
            # A test such as `mask is not None` must still spare those after it.
            settings = list(takewhile(lambda each: _is_a_setting(draft, each), parts[:-1]))
            first = [f"{'not ' * negated}bool({draft.code(each)})" for each in settings]
            rest = [graph_test(draft, each, negated=negated) for each in parts[len(settings) :]]
            return f" {word} ".join([*first, joint.join(f"({each})" for each in rest)])
        case ast.Compare(left, signs, rights) if all(type(each) in COMPARISONS for each in signs):
            require(not negated or is_about_sizes(draft, test))  # A NaN fails either way.
            sides = [_in_the_graph(draft, each) for each in (left, *rights)]
            words = [(_OPPOSITES if negated else _SIGNS)[type(each)] for each in signs]
            pairs = [f"{sides[at]} {word} {sides[at + 1]}" for at, word in enumerate(words)]
            joint = " | " if negated else " & "
            return pairs[0] if len(pairs) == 1 else joint.join(f"({each})" for each in pairs)
    if _is_a_setting(draft, test):
        return f"{'not ' * negated}bool({draft.code(test)})"
    value = draft.syntax.definition(plain_tensor(draft, test))
    is_truth = isinstance(value, ast.Compare) or called_name(value) in ("any", "all")
    if is_truth and not negated:
        return draft.code(plain_tensor(draft, test), ATOM)
    return f"{_in_the_graph(draft, test)} {'==' if negated else '!='} 0"


def _in_the_graph(draft: Draft, node: ast.expr) -> str:
    """Less the `.item()` that would take it out."""
    calls = (each for each in nodes_in([node], ast.Call) if plain_tensor(draft, each) is not each)
    changes: dict[Located, str] = {}
    for call in calls:
        if not any(start(each) <= start(call) < end(each) for each in changes):
            changes[call] = draft.code(plain_tensor(draft, call), ATOM)
    return (
        draft.syntax.text_with(start(node), end(node), changes)
        if changes
        else draft.code(node, SUM)
    )


def _is_a_setting(draft: Draft, test: ast.expr) -> bool:
    if isinstance(test, ast.UnaryOp):
        return _is_a_setting(draft, test.operand)
    if isinstance(test, ast.Compare) and type(test.ops[0]) not in COMPARISONS:
        return True
    names = (each for each in nodes_in([test], ast.Name) if each.id != "self")
    is_own = not any(map(draft.syntax.is_local, names)) and draft.gives(test, Const | Plain)
    return is_own or called_name(test) in ("isinstance", "hasattr", "is_tensor")


def is_about_sizes(draft: Draft, test: ast.expr) -> bool:
    """On trial, a parameter may be a size whatever it was taken for."""
    if draft.gives(test, Size):
        return True
    methods = (each for each in nodes_in([test], ast.Call) if called_name(each) not in _OF_SIZES)
    is_reduced = any(
        called_name(each) in ("min", "max", "abs") and isinstance(each.func, ast.Attribute)
        for each in nodes_in([test], ast.Call)
    )
    return draft.on_trial and not is_reduced and not any(methods)
