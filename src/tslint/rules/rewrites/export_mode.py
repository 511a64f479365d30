"""Code that takes another way while the model is exported, and is as before at any other time."""

import ast
from collections.abc import Sequence
from textwrap import indent

from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import Draft, require, require_no_long_string, required
from tslint.rules.rewrites.syntax_tree import end


def while_exporting(draft: Draft, *, negated: bool = False) -> str:
    """A test that holds under each selected exporter that records one run."""
    torch, tests = module_name(draft, "torch"), []
    if draft.is_traced:
        tests.append(f"{torch}.jit.is_tracing()")
    if draft.is_exported:
        tests.append(f"{torch}.compiler.is_compiling()")
    require(tests)
    if negated:
        return " and ".join(f"not {each}" for each in tests)
    return " or ".join(tests)


def decide(draft: Draft, test: ast.expr, outcome: bool) -> None:
    """Gives the test this outcome during an export, which then never evaluates it."""
    syntax, text = draft.syntax, draft.code(test)
    is_loose = isinstance(test, ast.IfExp | ast.Lambda | ast.NamedExpr)
    if is_loose or (not outcome and isinstance(getattr(test, "op", None), ast.Or)):
        text = f"({text})"
    text = f"{while_exporting(draft, negated=not outcome)} {'or' if outcome else 'and'} {text}"
    parent = syntax.parent(test)
    is_operand = isinstance(parent, ast.BoolOp) and isinstance(parent.op, ast.Or) != outcome
    draft.replace(test, f"({text})" if is_operand else text)


def skip(draft: Draft, statements: Sequence[ast.stmt]) -> None:
    """Leaves out these statements, which follow one another, during an export."""
    syntax, first = draft.syntax, (statements[0].lineno, 0)
    margin = required(syntax.margin(statements[0]) or None)
    require(not syntax.rest_of_line(end(statements[-1])).lstrip().startswith(";"))
    require_no_long_string(statements)
    block = indent(syntax.between(first, end(statements[-1])), one_level(margin))
    test = while_exporting(draft, negated=True)
    draft.edit(first, end(statements[-1]), f"{margin}if {test}:\n{block}")


def one_level(margin: str) -> str:
    return "\t" if "\t" in margin else "    "
