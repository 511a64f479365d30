"""Fixes for a fault that a run showed. They rest on guesses, so only another run may accept one."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from types import UnionType

from tslint.catalogue import RULES
from tslint.core.finding import Finding, Fix, Span
from tslint.core.rule import FROZEN_KINDS
from tslint.core.settings import Settings
from tslint.core.source import try_source
from tslint.rules.rewrites.draft import Draft, Unsuitable
from tslint.rules.rewrites.facts.guesses import guessed
from tslint.rules.rewrites.operator_trials import replacements_for
from tslint.rules.rewrites.syntax_tree import Syntax, start, syntax_of
from tslint.rules.rewrites.table import AT_A_CALLER, REWRITES, Rewrite

_MOST_TRIALS = 3
"""For one fault. Each costs a run of its models."""
_MOST_CALLERS = 4


def trials_for(finding: Finding, settings: Settings) -> list[Finding]:
    """The finding with each fix that is worth a run, placed where that fix edits."""
    sites = [(finding.span, _rewrites_for(finding.code))]
    if finding.kind == "device":
        callers = [each.span for each in finding.related if each.is_caller]
        sites += [(span, AT_A_CALLER) for span in callers[:_MOST_CALLERS]]
    found = (
        replace(finding, span=span, fix=fix)
        for span, rewrites in sites
        for fix in dict.fromkeys(_fixes(span, rewrites, settings))
    )
    return [*_replacements(finding, settings), *islice(found, _MOST_TRIALS)]


def _replacements(finding: Finding, settings: Settings) -> list[Finding]:
    if finding.kind != "export":
        return []
    rewrites = replacements_for(finding, settings)
    fixes = dict.fromkeys(_fixes(finding.span, rewrites, settings, ast.Call | ast.BinOp))
    return [replace(finding, fix=fix) for fix in islice(fixes, _MOST_TRIALS)]


def _rewrites_for(code: str) -> Sequence[Rewrite]:
    """A run often names no more than the line, and the code says only that it was refused."""
    rule, own = RULES[code], REWRITES.get(code, ())
    if rule.kind not in (*FROZEN_KINDS, "export"):
        return own
    akin = (each for other, each in REWRITES.items() if RULES[other].kind in FROZEN_KINDS)
    return list(dict.fromkeys([*own, *(rewrite for each in akin for rewrite in each)]))


def _fixes(
    span: Span, rewrites: Sequence[Rewrite], settings: Settings, inner: type | UnionType = ast.Call
) -> Iterator[Fix]:
    source = try_source(span.path) if span.path.suffix in (".py", ".ipynb") else None
    syntax = syntax_of(source) if source else None
    if syntax is None:
        return
    captures = frozenset(settings.captures)
    if syntax.facts.scripts:
        captures |= {"script"}
    values = cache(partial(guessed, syntax))
    for node in _nodes_at(syntax, span, inner):
        for rewrite in rewrites:
            draft = Draft(syntax, node, values, captures, on_trial=True)
            try:
                message = rewrite(draft)
            except (Unsuitable, RecursionError):
                continue
            draft.assume("other inputs are like those of the run")
            yield draft.finished(message)


def _nodes_at(syntax: Syntax, span: Span, inner: type | UnionType) -> list[ast.expr | ast.stmt]:
    """The largest expression within the span, then those of the `inner` kinds in it."""
    top = syntax.top_at(span.line)
    first, last = (span.line, span.column), (span.end_line, span.end_column)
    within = [
        node
        for node in (ast.walk(top) if top else ())
        if isinstance(node, ast.expr | ast.AugAssign) and span.line <= node.lineno <= span.end_line
        if first <= syntax.place(start(node)) < last and syntax.function_of(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.Attribute)
    ]
    return [node for node in within if node is within[0] or isinstance(node, inner)]
