"""Reads a branch in any of its spellings: `a if t else b`, two assignments, or two returns."""

import ast
from dataclasses import dataclass
from textwrap import indent
from typing import TypeVar

from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.export_mode import one_level
from tslint.rules.rewrites.facts.reaching import reaching
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import end, is_pure, number, same, start

_Node = TypeVar("_Node", bound=ast.AST)


@dataclass(frozen=True)
class Choice:
    """A branch that only picks one of two values."""

    test: ast.expr
    chosen: ast.expr
    other: ast.expr
    first: ast.expr | ast.stmt
    last: ast.expr | ast.stmt
    lead: str = ""
    """What stands before the value once it is one statement, such as `return `."""

    def become(self, draft: Draft, value: str) -> None:
        if isinstance(self.first, ast.expr):
            draft.replace(self.first, value)
        else:
            draft.edit(start(self.first), end(self.last), self.lead + value)


def branch_of(draft: Draft) -> ast.If | ast.IfExp:
    """The one whose test this finding is in."""
    child: ast.AST = draft.node
    if isinstance(child, ast.If | ast.IfExp):
        return child
    for parent in draft.syntax.ancestors(child):
        if isinstance(parent, ast.If | ast.IfExp) and parent.test is child:
            return parent
        is_compared = isinstance(parent, ast.Compare) and plain_tensor(draft, child) is not child
        require(is_compared or isinstance(parent, ast.BoolOp | ast.UnaryOp))
        child = parent
    raise Unsuitable


def plain_tensor(draft: Draft, node: _Node) -> _Node | ast.expr:
    """The `t` of `t.item()`, `float(t)` or `bool(t)`; of anything else, itself."""
    match node:
        case ast.Call(ast.Attribute(inner, "item"), []) if seen_tensors(draft, inner):
            return inner
        case ast.Call(_, [inner]) if draft.callee(node) in ("float", "bool"):
            return inner if seen_tensors(draft, inner) else node
    return node


def sides_of(draft: Draft, branch: ast.If | ast.IfExp) -> tuple[list[ast.AST], list[ast.AST]]:
    """What runs only where the test holds, and only where it fails."""
    if isinstance(branch, ast.IfExp):
        return [branch.body], [branch.orelse]
    rest = following(draft, branch) if _may_leave(branch.body) else []
    return [*branch.body], [*branch.orelse, *rest]


def following(draft: Draft, statement: ast.stmt) -> list[ast.stmt]:
    block = draft.syntax.block_of(statement)
    return block[block.index(statement) + 1 :]


def _may_leave(block: list[ast.stmt]) -> bool:
    last = block[-1]
    is_nested = isinstance(last, ast.If) and _may_leave(last.body)
    return is_nested or isinstance(last, ast.Return | ast.Continue)


def choice_of(draft: Draft) -> Choice:
    branch = branch_of(draft)
    if isinstance(branch, ast.IfExp):
        return Choice(branch.test, branch.body, branch.orelse, branch, branch)
    require(draft.syntax.text(branch).startswith("if"))
    match branch.body, branch.orelse or following(draft, branch)[:1]:
        case [ast.Return(ast.expr() as chosen)], [ast.Return(ast.expr() as other) as last]:
            return Choice(branch.test, chosen, other, branch, last, "return ")
        case [ast.Assign([target], chosen)], [ast.Assign([twin], other)] if branch.orelse:
            require(same(target, twin))
        case [ast.Assign([target], chosen)], _ if not branch.orelse:
            require(is_pure(target) and is_bound(draft, target, branch))
            other = target
        case _:
            raise Unsuitable
    return Choice(branch.test, chosen, other, branch, branch, f"{draft.code(target)} = ")


def is_bound(draft: Draft, target: ast.expr, branch: ast.If) -> bool:
    """Whether it has a value before the branch, for the side that leaves it alone."""
    if isinstance(target, ast.Subscript):
        is_item = isinstance(target.value, ast.Name) and number(target.slice) is not None
        return is_item and (draft.on_trial or not seen_tensors(draft, target.value))
    if not isinstance(target, ast.Name):
        return False
    earlier = reaching(draft.syntax, target)
    return any(isinstance(n, ast.arg) or draft.syntax.dominates(n, branch) for n in earlier)


def either(draft: Draft, node: ast.expr, test: str, instead: str) -> None:
    """Writes a branch that takes other code in place of this where the test holds."""
    syntax = draft.syntax
    statement = syntax.parent(node)
    if not isinstance(statement, ast.Assign | ast.Return) or not syntax.margin(statement):
        draft.replace(node, f"({instead} if {test} else {draft.code(node)})")
        return
    require(not syntax.rest_of_line(end(statement)).lstrip().startswith(";"))
    margin = syntax.margin(statement) or ""
    old = margin + syntax.text(statement)
    new = margin + syntax.text_with(start(statement), end(statement), {node: instead})
    draft.edit((statement.lineno, 0), end(statement), branched(margin, test, new, old, statement))


def branched(margin: str, test: str, new: str, old: str, last: ast.stmt) -> str:
    """Two blocks that stand at this margin, as the sides of an `if`. `last` ends the old one."""
    step = one_level(margin)
    rest = old if isinstance(last, ast.Return) else f"{margin}else:\n{indent(old, step)}"
    return f"{margin}if {test}:\n{indent(new, step)}\n{rest}"
