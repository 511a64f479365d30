"""Checks of a tensor's values, which an exporter cannot make and no result depends on."""

import ast
import re
from collections.abc import Iterator
from itertools import groupby

from tslint.analysis.values import Tensor, present
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.export_mode import decide, skip
from tslint.rules.rewrites.facts.idle_code import is_idle, only_guards, raising_side
from tslint.rules.rewrites.facts.reaching import readers
from tslint.rules.rewrites.syntax_tree import Syntax, end, is_store, start

_READS_VALUES = re.compile(r"item|tolist|numpy|equal|allclose|is(nan|inf|finite)")
_REDUCES = re.compile(r"any|all|min|max|sum|mean|norm")
_NO_DISTRIBUTION = re.compile(r".*(Transform|\.constraints\..*|\.[a-z_]\w*)")


def skipped_check(draft: Draft) -> str:
    """On trial, the function's other checks of values go too, as each would be refused next."""
    syntax = draft.syntax
    own = syntax.statement_of(draft.node)
    require(only_guards(syntax, own) and not isinstance(own, ast.Raise))
    draft.for_export_alone(spares_trace=True)
    checks = {own, *(_checks_of_values(draft) if draft.on_trial else ())}
    checks = {_whole_check(syntax, each) for each in _with_readers(syntax, checks)}
    outermost = [each for each in checks if checks.isdisjoint(_skipping(syntax, each))]
    left_out = {each for each in outermost if not _decide(draft, each)}
    for block in {id(block): block for block in map(syntax.block_of, left_out)}.values():
        for is_left_out, run in groupby(block, left_out.__contains__):
            if is_left_out:
                skip(draft, list(run))
    draft.assume("the exported model need not make the check")
    return "skip the check while exporting"


def _checks_of_values(draft: Draft) -> Iterator[ast.stmt]:
    for statement in nodes_in(draft.function.body, ast.stmt):
        asked = statement if isinstance(statement, ast.Expr) else getattr(statement, "test", None)
        if asked and _reads_values(draft, asked) and only_guards(draft.syntax, statement):
            yield statement


def _reads_values(draft: Draft, code: ast.AST) -> bool:
    """A check of sizes stays, as it tells the exporter which sizes are valid."""
    for call in nodes_in([code], ast.Call):
        name, is_builtin = called_name(call), isinstance(call.func, ast.Name)
        gives_tensor = any(isinstance(present(each), Tensor) for each in draft.values(call))
        if _READS_VALUES.fullmatch(name) or (
            _REDUCES.fullmatch(name) and gives_tensor and not is_builtin
        ):
            return True
    return False


def _with_readers(syntax: Syntax, statements: set[ast.stmt]) -> set[ast.stmt]:
    """What reads a name that is no longer assigned must go as well."""
    found = list(statements)
    for statement in found:
        if is_idle(syntax, statement):
            stores = filter(is_store, nodes_in([statement], ast.Name))
            reads = (read for store in stores for read in readers(syntax, store))
            found += set(map(syntax.statement_of, reads)).difference(found)
    return set(found)


def _whole_check(syntax: Syntax, statement: ast.stmt) -> ast.stmt:
    """The chain of `elif` that it belongs to, if all of that is idle."""
    parent = syntax.parent(statement)
    if isinstance(parent, ast.If) and _is_elif(syntax, statement) and is_idle(syntax, parent):
        return _whole_check(syntax, parent)
    return statement


def _is_elif(syntax: Syntax, statement: ast.stmt) -> bool:
    return syntax.rest_of_line(start(statement)).startswith("elif")


def _skipping(syntax: Syntax, statement: ast.stmt) -> Iterator[ast.stmt]:
    """The statements around it that take it along if they are left out."""
    around = syntax.ancestors(statement)
    return (each for each in around if isinstance(each, ast.stmt) and is_idle(syntax, each))


def _decide(draft: Draft, check: ast.stmt) -> bool:
    """Lets it pass without its test, if that is all it takes."""
    syntax = draft.syntax
    if isinstance(check, ast.Assert):
        decide(draft, check.test, True)
    elif not isinstance(check, ast.If):
        return False
    elif not is_idle(syntax, check):
        decide(draft, check.test, not raising_side(syntax, check))
    elif not check.orelse:
        decide(draft, check.test, False)
    else:
        require(not _is_elif(syntax, check))
        return False
    return True


def unvalidated_distribution(draft: Draft) -> str:
    """A distribution tests its parameters when it is built, and each value that it is given."""
    syntax = draft.syntax
    made = _validating(syntax, draft.function)
    is_at_one = any(start(each) <= start(draft.node) < end(each) for each in made)
    names = set(map(called_name, ast.walk(syntax.statement_of(draft.node))))
    is_used = not names.isdisjoint(("log_prob", "cdf", "kl_divergence", "expand"))
    require(is_at_one or is_used or set(made).intersection(ast.walk(draft.node)))
    made = made or (_validating(syntax, syntax.tree) if draft.on_trial else [])
    require(made)
    draft.for_export_alone(spares_trace=True)
    for call in made:
        last = max([*map(end, call.args), *map(end, call.keywords)])
        is_bare = syntax.between(last, end(call)).count(")") == 1
        if is_bare:
            draft.edit(last, last, ", validate_args=False")
        else:  # The last argument stands in parentheses of its own.
            closing = end(call)[0], end(call)[1] - 1
            comma = "" if syntax.between(last, closing).rstrip().endswith(",") else ", "
            draft.edit(closing, closing, f"{comma}validate_args=False")
    draft.assume("nothing relies on the error for an invalid value")
    return "pass `validate_args=False`"


def _validating(syntax: Syntax, scope: ast.AST) -> list[ast.Call]:
    return [
        call
        for call in syntax.nodes(scope)[ast.Call]
        if (call.args or call.keywords) and not is_open_ended(call)
        if all(each.arg != "validate_args" for each in call.keywords)
        if _builds_a_distribution(syntax, call)
    ]


def _builds_a_distribution(syntax: Syntax, call: ast.Call) -> bool:
    if called_name(call) == "__init__" and (owner := syntax.class_of(call)):
        return any(_is_a_distribution(syntax, base) for base in owner.bases)
    return _is_a_distribution(syntax, call.func)


def _is_a_distribution(syntax: Syntax, name: ast.expr, depth: int = 4) -> bool:
    """One of torch's, under any name, or a subclass that keeps its constructor."""
    if full_name := syntax.facts.full_name(name):
        is_torch = full_name.startswith("torch.distributions.")
        return is_torch and not _NO_DISTRIBUTION.fullmatch(full_name)
    if not isinstance(name, ast.Name) or not depth:
        return False
    if owner := syntax.class_named(name.id):
        is_kept = all(getattr(each, "name", "") != "__init__" for each in owner.body)
        return is_kept and any(_is_a_distribution(syntax, n, depth - 1) for n in owner.bases)
    stores = filter(is_store, syntax.mentions(syntax.tree, name.id))
    values = [syntax.assigned(each) for each in stores]
    return bool(values) and all(n and _is_a_distribution(syntax, n, depth - 1) for n in values)
