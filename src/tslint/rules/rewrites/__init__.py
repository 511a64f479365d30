"""The fix for a problem, where there is one that a reviewer would merge.

A rewrite takes a `Draft`, adds edits and assumptions to it, and returns what it did in words.
It raises `Unsuitable` to pass. A fix is safe if it assumed nothing.
"""

import ast
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property

import libcst as cst

from tslint.analysis.source.fragment import Fragment, walk
from tslint.analysis.values import Value
from tslint.core.finding import Fix
from tslint.core.settings import Settings
from tslint.rules.check import Problem
from tslint.rules.rewrites import (
    aliases,
    arguments,
    branches,
    buffers,
    caches,
    choices,
    conversions,
    factories,
    moves,
    recurrent,
    rounding,
    scalars,
    scripting,
)
from tslint.rules.rewrites.draft import Draft, Unsuitable
from tslint.rules.rewrites.syntax import Syntax, end, start, syntax_of

Rewrite = Callable[[Draft], str]
_Extent = tuple[int, int, int, int]

_PLACING: tuple[Rewrite, ...] = (
    moves.needless_device,
    moves.type_as,
    moves.legacy_cast,
    factories.beside,
    buffers.constant_buffer,
    factories.legacy_beside,
    factories.made_then_moved,
    moves.stay,
    moves.follow,
)
_SCRIPTED = scripting.script_if_tracing

REWRITES: dict[str, tuple[Rewrite, ...]] = {
    "TSL101": (
        conversions.length,
        conversions.needless_int,
        rounding.integer_division,
        conversions.needless_float,
        conversions.square_root,
        conversions.power,
        rounding.traceable_rounding,
        _SCRIPTED,
    ),
    "TSL102": (
        conversions.product,
        conversions.square_root,
        rounding.integer_division,
        rounding.traceable_rounding,
    ),
    "TSL103": (scalars.stacked,),
    "TSL104": (arguments.kernel_tuple, arguments.shift_tuple, arguments.new_empty, _SCRIPTED),
    "TSL107": (conversions.product,),
    "TSL108": (arguments.fresh_size,),
    "TSL110": (arguments.explicit_broadcast,),
    "TSL201": (branches.always, _SCRIPTED),
    "TSL202": (_SCRIPTED,),
    "TSL203": (rounding.traceable_choice, _SCRIPTED),
    "TSL204": (_SCRIPTED,),
    "TSL301": (scalars.tensor_as_size, scalars.tensor_as_number, _SCRIPTED),
    "TSL303": (
        choices.where,
        scalars.tensor_extreme,
        branches.always,
        rounding.traceable_choice,
        _SCRIPTED,
    ),
    "TSL304": (aliases.detach, aliases.clone),
    "TSL305": (scalars.stacked,),
    "TSL401": _PLACING,
    "TSL402": _PLACING,
    "TSL403": _PLACING,
    "TSL404": (recurrent.initial_state,),
    "TSL405": (
        arguments.new_empty,
        aliases.clone,
        aliases.needless_as_tensor,
        buffers.constant_buffer,
    ),
    "TSL502": (caches.recompute,),
    "TSL603": (
        conversions.needless_int,
        rounding.quotient_and_remainder,
        rounding.traceable_rounding,
        arguments.kernel_tuple,
        arguments.fresh_size,
        factories.legacy_beside,
    ),
}
"""For each rule, in order of preference. A safe fix wins over an earlier unsafe one."""


class Rewriter:
    """For the problems of one run, given what each of its expressions evaluated to."""

    def __init__(self, evaluated: Sequence[tuple[cst.CSTNode, Value]], settings: Settings) -> None:
        self._evaluated, self._targets = evaluated, frozenset(settings.targets)
        self._values: dict[Fragment, dict[_Extent, list[Value]]] = {}
        self._fixes: dict[tuple[str, cst.CSTNode], Fix | None] = {}

    def fix_for(self, problem: Problem) -> Fix | None:
        key = problem.rule.code, problem.place.node
        if key[0] not in REWRITES or problem.place.activation.phase != "forward":
            return None
        if key not in self._fixes:
            self._fixes[key] = self._best(problem)
        return self._fixes[key]

    def _best(self, problem: Problem) -> Fix | None:
        fragment, span = problem.place.activation.fragment, problem.place.span
        syntax = syntax_of(fragment.source)
        node = syntax and _node_at(syntax, (span.line, span.column, span.end_line, span.end_column))
        if syntax is None or node is None:
            return None
        targets = self._targets | {problem.place.activation.exporter}

        def values(node: ast.expr) -> Sequence[Value]:
            is_written = hasattr(node, "lineno")
            return self._values_in(fragment).get(_extent(syntax, node), ()) if is_written else ()

        fixes = []
        for rewrite in REWRITES[problem.rule.code]:
            draft = Draft(syntax, node, values, targets)
            try:
                fixes.append(draft.finished(rewrite(draft)))
            except (Unsuitable, RecursionError):
                continue
            if fixes[-1].safe:
                return fixes[-1]
        return fixes[0] if fixes else None

    def _values_in(self, fragment: Fragment) -> dict[_Extent, list[Value]]:
        if fragment not in self._values:
            found = self._values[fragment] = {}
            for node in walk(fragment.root):
                if node in self._by_node:
                    span = fragment.span(node)
                    found[span.line, span.column, span.end_line, span.end_column] = self._by_node[
                        node
                    ]
        return self._values[fragment]

    @cached_property
    def _by_node(self) -> dict[cst.CSTNode, list[Value]]:
        found = defaultdict(list)
        for node, value in self._evaluated:
            found[node].append(value)
        return dict(found)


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
            found = node if _extent(syntax, node) == extent else found
        pending += ast.iter_child_nodes(node)
    return found
