"""A loop whose first round differs, and a tensor that such a loop grows with `torch.cat`."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft
from tslint.rules.rewrites.facts.reaching import always_assigns, reaching
from tslint.rules.rewrites.loop_rounds import Rounds
from tslint.rules.rewrites.syntax_tree import COMPARISONS, Syntax, is_store, number


def first_tests(syntax: Syntax, loop: ast.For, rounds: Rounds) -> dict[ast.expr, bool]:
    """The tests that tell the first round from all others, with their outcome in the first."""
    branches = (n for n in nodes_in(loop.body, ast.AST) if isinstance(n, ast.If | ast.IfExp))
    found = {each.test: _in_first(syntax, loop, rounds, each.test) for each in branches}
    return {test: outcome for test, outcome in found.items() if outcome is not None}


def _in_first(syntax: Syntax, loop: ast.For, rounds: Rounds, test: ast.expr) -> bool | None:
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            outcome = _in_first(syntax, loop, rounds, inner)
            return None if outcome is None else not outcome
        case ast.Name(rounds.index) if rounds.first == 0:
            return False
        case ast.Compare(ast.Name(rounds.index), [sign], [bound]) if rounds.first is not None:
            compare, value = COMPARISONS.get(type(sign)), number(bound)
            if compare and value in (rounds.first, rounds.first + 1):
                first, second, third = (compare(rounds.first + n, value) for n in range(3))
                return first if first != second == third else None
        case ast.Compare(
            ast.Name() as name, [ast.Is() | ast.IsNot() as sign], [ast.Constant(None)]
        ):
            earlier = [
                each for each in reaching(syntax, name) if loop not in syntax.ancestors(each)
            ]
            values = [syntax.assigned(n) if isinstance(n, ast.Name) else n for n in earlier]
            starts_empty = [each and ast.unparse(each) for each in values] == ["None"]
            if starts_empty and always_assigns(loop.body, name.id):
                return isinstance(sign, ast.Is)
    return None


def first_side(syntax: Syntax, test: ast.expr, outcome: bool) -> list[ast.AST]:
    branch = syntax.parent(test)
    side = getattr(branch, "body" if outcome else "orelse")
    return side if isinstance(side, list) else [side]


@dataclass
class Growth:
    """`whole = torch.cat([whole, piece])`, once in each round."""

    name: str
    join: ast.Call
    piece: ast.expr
    is_at_front: bool
    starts_within: bool
    """Whether the first round gives it its first piece."""


def growths(draft: Draft, loop: ast.For, tests: dict[ast.expr, bool]) -> Iterator[Growth]:
    for join in nodes_in(loop.body, ast.Call):
        is_join = draft.callee(join) in ("torch.cat", "torch.concat") and join.args
        parts = getattr(join.args[0], "elts", ()) if is_join else ()
        if len(parts) == 2 and (growth := _growth(draft.syntax, loop, tests, join, parts)):
            yield growth


def _growth(
    syntax: Syntax,
    loop: ast.For,
    tests: dict[ast.expr, bool],
    join: ast.Call,
    parts: list[ast.expr] | tuple[()],
) -> Growth | None:
    statement, around = syntax.statement_of(join), list(syntax.ancestors(join))
    name = ast.unparse(statement.targets[0]) if isinstance(statement, ast.Assign) else ""
    spelled = list(map(ast.unparse, parts))
    branches = [each for each in around[: around.index(loop)] if each is not statement]
    if not name.isidentifier() or spelled.count(name) != 1 or len(branches) > 1:
        return None
    at, own = spelled.index(name), set(ast.walk(statement)) - set(ast.walk(join))
    allowed: set[ast.AST] = {parts[at], *(each for each in own if is_store(each))}
    for branch in branches:
        if (test := getattr(branch, "test", None)) not in tests:
            return None
        side = first_side(syntax, test, tests[test])
        if join in nodes_in(side, ast.Call) or not side:
            return None
        if isinstance(branch, ast.If) and not always_assigns([branch], name):
            return None
        allowed |= {*ast.walk(test), *filter(is_store, nodes_in(side, ast.Name))}
    if not allowed.issuperset(n for n in nodes_in(loop.body, ast.Name) if n.id == name):
        return None
    return Growth(name, join, list(parts)[1 - at], at == 1, bool(branches))
