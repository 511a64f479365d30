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
from tslint.core.targets import TARGETS
from tslint.rules.rewrites.draft import Draft, Unsuitable
from tslint.rules.rewrites.exported_numbers import with_its_numbers
from tslint.rules.rewrites.facts.guesses import guessed
from tslint.rules.rewrites.facts.idle_code import only_guards
from tslint.rules.rewrites.operator_trials import replacements_for
from tslint.rules.rewrites.syntax_tree import Syntax, start, syntax_of
from tslint.rules.rewrites.table import (
    ABOVE_AN_EXPORT,
    AT_A_CALLER,
    FIRST_FOR_AN_EXPORT,
    LAST_FOR_AN_EXPORT,
    REWRITES,
    Rewrite,
)

_MOST_TRIALS = 3
"""For one fault. Each costs a run of its models."""
_MOST_CALLERS = 4
_OF_AN_OPERATOR = ("TSL104", "TSL105", "TSL805", "TSL808", "TSL821", "TSL822", "TSL823")
_Site = tuple[Span, Sequence[Rewrite]]


def trials_for(finding: Finding, settings: Settings) -> list[Finding]:
    """The finding with each fix that is worth a run, likeliest first, placed where it edits."""
    callers = [each.span for each in finding.related if each.is_caller][:_MOST_CALLERS]
    known, guesses = list[_Site](), [(finding.span, _rewrites_for(finding.code))]
    if finding.kind == "device":
        guesses += [(span, AT_A_CALLER) for span in callers]
    elif _is_of_an_export(finding, settings):
        known = [(finding.span, FIRST_FOR_AN_EXPORT), *((n, ABOVE_AN_EXPORT) for n in callers)]
        guesses.append((finding.span, LAST_FOR_AN_EXPORT))
    seen: set[Fix] = set()
    first = list(islice(_new(finding, known, settings, seen), _MOST_TRIALS))
    rest = list(islice(_new(finding, guesses, settings, seen), max(_MOST_TRIALS - len(first), 1)))
    replacements = _replacements(finding, settings)
    # Unless the run named an operator, a replacement is a guess from the spelling alone.
    is_named = finding.subject or finding.code in _OF_AN_OPERATOR
    return [*replacements, *first, *rest] if is_named else [*first, *replacements, *rest]


def _is_of_an_export(finding: Finding, settings: Settings) -> bool:
    captures = (settings.capture_of(each) for each in finding.targets if each in TARGETS)
    is_curable = finding.kind in (*FROZEN_KINDS, "export") or finding.code in REWRITES
    return is_curable and not {"export", "onnx"}.isdisjoint(captures)


def _new(
    finding: Finding, sites: Sequence[_Site], settings: Settings, seen: set[Fix]
) -> Iterator[Finding]:
    for span, rewrites in sites:
        for fix in _fixes(span, rewrites, settings):
            if fix not in seen:
                seen.add(fix)
                yield replace(finding, span=span, fix=fix)


def is_a_check(span: Span) -> bool:
    """Whether its statement gives the same result whichever way its test goes, if it gives any."""
    source = try_source(span.path)
    syntax = syntax_of(source) if source else None
    nodes = _nodes_at(syntax, span, ast.Call) if syntax else []
    return bool(syntax and nodes and only_guards(syntax, syntax.statement_of(nodes[0])))


def _replacements(finding: Finding, settings: Settings) -> list[Finding]:
    rewrites, operators = replacements_for(finding, settings), ast.Call | ast.BinOp | ast.Subscript
    if finding.kind == "shape":
        rewrites = [partial(with_its_numbers, each) for each in rewrites]
    fixes = dict.fromkeys(_fixes(finding.span, rewrites, settings, operators))
    return [replace(finding, fix=fix) for fix in islice(fixes, _MOST_TRIALS)]


def _rewrites_for(code: str) -> Sequence[Rewrite]:
    """A run often names no more than the line, and the code says only that it was refused."""
    rule, own = RULES[code], REWRITES.get(code, ())
    if rule.kind not in (*FROZEN_KINDS, "export"):
        return own
    akin = (each for other, each in REWRITES.items() if RULES[other].kind in FROZEN_KINDS)
    return list(dict.fromkeys([*own, *(rewrite for each in akin for rewrite in each)]))


def _fixes(
    span: Span,
    rewrites: Sequence[Rewrite],
    settings: Settings,
    inner: type | UnionType = ast.Call | ast.IfExp,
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
    """The largest expression within the span, then those of the `inner` kinds beside it."""
    top = syntax.top_at(span.line)
    first, last = (span.line, span.column), (span.end_line, span.end_column)
    within = [
        node
        for node in (ast.walk(top) if top else ())
        if isinstance(node, ast.expr | ast.AugAssign) and span.line <= node.lineno <= span.end_line
        if first <= syntax.place(start(node)) < last and syntax.function_of(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store) or isinstance(node, ast.Attribute)
    ]
    own = (each for each in within if syntax.statement_of(each) is syntax.statement_of(within[0]))
    return [node for node in own if node is within[0] or isinstance(node, inner)]
