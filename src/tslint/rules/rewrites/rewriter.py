"""Finds a problem's code in the file's syntax, and tries its rule's rewrites on it."""

import ast
from collections.abc import Hashable, Sequence
from functools import cached_property
from weakref import WeakKeyDictionary

import libcst as cst

from tslint.analysis.events import Enter
from tslint.analysis.flow.state import Run
from tslint.analysis.source.fragment import Fragment
from tslint.analysis.values import (
    Const,
    Device,
    External,
    Foreign,
    Maybe,
    Plain,
    Size,
    Tensor,
    Value,
    truth,
)
from tslint.core.finding import Offer, Span
from tslint.core.settings import Settings
from tslint.core.targets import Capture
from tslint.rules.ast_walks import children
from tslint.rules.check import Problem
from tslint.rules.rewrites.draft import Draft, Unsuitable
from tslint.rules.rewrites.handlers import Handlers
from tslint.rules.rewrites.syntax_tree import Syntax, end, start, syntax_of
from tslint.rules.rewrites.table import REWRITES, SILENT, WHILE_BUILDING

_Extent = tuple[int, int, int, int]
_memo: "WeakKeyDictionary[Fragment, dict[Hashable, Offer]]" = WeakKeyDictionary()
"""A library's helper is reached from many files, nearly always with the same kinds of value."""


class _FunctionValues:
    """What the expressions of one function gave in one run."""

    def __init__(self, fragment: Fragment, evaluated: Sequence[tuple[cst.CSTNode, Value]]) -> None:
        self._fragment, self._evaluated = fragment, evaluated
        self.summary = frozenset([(node, _summary(value)) for node, value in evaluated])

    @cached_property
    def by_extent(self) -> dict[_Extent, list[Value]]:
        by_node: dict[cst.CSTNode, list[Value]] = {}
        for node, value in self._evaluated:
            by_node.setdefault(node, []).append(value)
        return {_of_span(self._fragment.span(node)): values for node, values in by_node.items()}


class Rewriter:
    """For the problems of one run."""

    def __init__(self, run: Run, settings: Settings) -> None:
        self._run, self._captures = run, frozenset(settings.captures)
        self._seen: dict[Fragment, _FunctionValues] = {}

    def fix_for(self, problem: Problem) -> Offer:
        activation = problem.place.activation
        fragment, code = activation.fragment, problem.rule.code
        if code not in REWRITES or activation.phase not in ("forward", "init"):
            return Offer()
        if fragment not in self._seen:
            self._seen[fragment] = _FunctionValues(fragment, self._run.evaluated[fragment])
        seen, captures = self._seen[fragment], self._captures
        if fragment in self._scripted:
            captures |= {"script"}
        known = _memo.setdefault(fragment, {})
        handled = self._handlers.cover(problem.place)
        site = code, problem.place.node, problem.cures
        key = site, activation.phase, captures, handled, seen.summary
        if key not in known:
            known[key] = _best(problem, seen, captures, handled=handled)
        return known[key]

    @cached_property
    def _handlers(self) -> Handlers:
        return Handlers(self._run)

    @cached_property
    def _scripted(self) -> set[Fragment]:
        """A function that is also reached from scripted code must go on compiling."""
        entered = (event.callee for event in self._run.events if type(event) is Enter)
        return {callee.fragment for callee in entered if callee.exporter == "script"}


def _best(
    problem: Problem, seen: _FunctionValues, captures: frozenset[Capture], *, handled: bool
) -> Offer:
    activation = problem.place.activation
    syntax = syntax_of(activation.fragment.source)
    node = _node_at(syntax, _of_span(problem.place.span)) if syntax else None
    if syntax is None or node is None:
        return Offer()
    if syntax.facts.scripts:
        captures |= {"script"}

    def values(node: ast.expr) -> Sequence[Value]:
        return seen.by_extent.get(_extent(syntax, node), ()) if hasattr(node, "lineno") else ()

    fixes, blockers = [], []
    for rewrite in REWRITES[problem.rule.code] if activation.phase == "forward" else WHILE_BUILDING:
        draft = Draft(syntax, node, values, captures, cures=problem.cures)
        try:
            message = rewrite(draft)
        except Unsuitable as blocker:
            if blocker.reason and rewrite not in SILENT:
                blockers.append(blocker.with_traceback(None))  # Its frames would make a cycle.
            continue
        except RecursionError:
            continue
        is_safe = draft.finished(message).safe
        if is_safe and handled:
            draft.assume("no handler relies on the kind of error that it raises")
        fixes.append(draft.finished(message))
        if is_safe:
            return Offer(fixes[-1])
    if fixes:
        return Offer(fixes[0])
    return Offer(why_no_fix=blockers[0].explained() if blockers else None)


def _summary(value: Value) -> object:
    """All that a rewrite may ask of a value."""
    if type(value) is Tensor:
        facts = value.live, value.sure, value.polymorphic, value.registered, value.dtype
        return facts, not value.on_cpu_since, value.shape.rank
    if type(value) is External:
        return value.name
    if type(value) is Const:
        return Const, type(value.value) is str and value.value, type(value.value)
    if type(value) is Foreign:
        flags = tuple([(name, truth(each)) for name, each in value.keywords.items()])
        return value.name, len(value.args), flags
    if type(value) is Maybe:
        return Maybe, _summary(value.value)
    if type(value) is Size:
        return Size, value.form
    if type(value) is Device:
        return Device, value.kind
    return (Plain, not value.frozen_by) if type(value) is Plain else type(value)


def _of_span(span: Span) -> _Extent:
    return span.line, span.column, span.end_line, span.end_column


def _extent(syntax: Syntax, node: ast.expr | ast.stmt) -> _Extent:
    return (*syntax.place(start(node)), *syntax.place(end(node)))


def _node_at(syntax: Syntax, extent: _Extent) -> ast.expr | ast.stmt | None:
    """The innermost one."""
    found = None
    top = syntax.top_at(extent[0])
    pending: list[ast.AST] = [top] if top else []
    for node in pending:
        if isinstance(node, ast.expr | ast.stmt):
            if not node.lineno <= extent[0] <= end(node)[0]:
                continue
            if node.lineno == extent[0] and _extent(syntax, node) == extent:
                found = node
        pending += children(node)
    return found
