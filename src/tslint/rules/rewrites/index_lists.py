"""Loops over sizes that only list positions, such as all pairs, as arithmetic on `torch.arange`."""

import ast
from textwrap import indent

from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.choices import branched
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.export_mode import while_exporting
from tslint.rules.rewrites.loop_lists import filled_lists
from tslint.rules.rewrites.loop_rounds import Indexing, paired_rounds, rounds_of
from tslint.rules.rewrites.syntax_tree import Syntax, end

_ARITHMETIC = ast.Name | ast.Constant | ast.BinOp
_WHOLE = ast.Add | ast.Sub | ast.Mult


def listed_positions(draft: Draft) -> str:
    syntax = draft.syntax
    loop = syntax.statement_of(draft.node)
    if isinstance(outer := syntax.parent(loop), ast.For) and paired_rounds(draft, outer):
        loop = outer
    if not isinstance(loop, ast.For) or draft.callee(loop.iter) != "range" or loop.orelse:
        raise Unsuitable
    paired = paired_rounds(draft, loop)
    rounds = paired or rounds_of(draft, loop.target, loop.iter)
    body = getattr(loop.body[0], "body", []) if paired else loop.body
    indexing, values = Indexing(draft, rounds, body), _appended(body)
    for value in values.values():
        require(indexing.counts(value))
        require(all(isinstance(each, _ARITHMETIC) for each in nodes_in([value], ast.expr)))
        require(all(isinstance(each.op, _WHOLE) for each in nodes_in([value], ast.BinOp)))
    for each in filled_lists(syntax, loop):
        require(each.first_items == 0 and not each.read_within)
        require(all(_is_an_index(syntax, read) for read in each.read_later))
    for name in (rounds.index, *rounds.items):
        for read in syntax.mentions(draft.function, name):
            binders = (n for n in syntax.ancestors(read) if isinstance(n, ast.For))
            require(any(ast.unparse(each.target) == name for each in binders))
    draft.for_export_alone()
    kept = f"[{rounds.guard}]" if rounds.guard else ""
    lines = [
        f"{rounds.index} = {rounds.indices(draft)}",
        *(f"{name} = {item}" for name, item in rounds.items.items()),
        *(f"{name} = {draft.code(value, ATOM)}{kept}" for name, value in values.items()),
    ]
    margin, first = required(syntax.margin(loop) or None), (loop.lineno, 0)
    new, old = indent("\n".join(lines), margin), syntax.between(first, end(loop))
    draft.edit(first, end(loop), branched(margin, while_exporting(draft), new, old, loop))
    draft.assume("the lists index tensors")
    return "work out the positions with torch while exporting"


def _appended(body: list[ast.stmt]) -> dict[str, ast.expr]:
    """What a round adds to each list, if it does nothing else."""
    found: dict[str, ast.expr] = {}
    for statement in body:
        value = statement.value if isinstance(statement, ast.Expr) else None
        for call in getattr(value, "elts", [value]):
            match call:
                case ast.Call(ast.Attribute(ast.Name(name), "append"), [item]) if name not in found:
                    found[name] = item
                case _:
                    raise Unsuitable
    return found


def _is_an_index(syntax: Syntax, read: ast.expr) -> bool:
    holder = syntax.parent(read)
    index = holder if isinstance(holder, ast.Tuple) else read
    return getattr(syntax.parent(index), "slice", None) is index
