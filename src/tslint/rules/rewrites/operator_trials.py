"""The replacements to try where only a run saw an operator fail, for want of a dtype or a rank."""

import ast
from collections.abc import Iterator
from functools import partial

from tslint.catalogue.operators.cures import Cure, all_cures, cures_of_failure
from tslint.catalogue.operators.table import Failure, operators_of
from tslint.core.finding import Finding
from tslint.core.settings import Settings
from tslint.core.targets import CAPTURES
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.replacements import with_cure
from tslint.rules.rewrites.table import Rewrite

_SIGNS: dict[type, str] = {
    ast.Add: "+",
    ast.Mult: "*",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.LShift: "<<",
    ast.RShift: ">>",
}


def replacements_for(finding: Finding, settings: Settings) -> list[Rewrite]:
    routes = {*map(settings.capture_of, finding.targets), *set(finding.targets) - set(CAPTURES)}
    useful = {cure for route in routes for cure in _cures_of_failing_rows(route)}
    return [partial(_where_it_fits, cure) for cure in all_cures() if cure in useful and cure.code]


def _cures_of_failing_rows(route: str) -> Iterator[Cure]:
    """On any release: the run has shown that something fails on this one."""
    for name, operator in operators_of(route).items():
        for row in operator.rows:
            for outcome in set(row.outcomes.values()) - {"ok"}:
                failure = operator.failure(row.facts, None) or Failure(outcome, row.facts)
                yield from cures_of_failure(name, row.facts, failure, route)


def _where_it_fits(cure: Cure, draft: Draft) -> str:
    node = draft.node
    if isinstance(node, ast.BinOp | ast.AugAssign):
        require(_SIGNS.get(type(node.op)) in cure.operators)
        has_number = any(isinstance(each, ast.Constant) for each in ast.iter_child_nodes(node))
        require(not (has_number and "bool" in cure.when.get("dtype", ())))
    else:
        require(
            not {called_name(node).removesuffix("_"), *_layers(draft)}.isdisjoint(cure.operators)
        )
    return with_cure(draft, cure)


def _layers(draft: Draft) -> Iterator[str]:
    """The classes that this file stores under the name that is called."""
    match draft.node:
        case ast.Call(func=ast.Attribute(value=ast.Name(id="self"), attr=name)):
            top = draft.syntax.top_at(draft.node.lineno)
            for each in ast.walk(top) if top else ():
                match each:
                    case ast.Assign(targets=[ast.Attribute(attr=stored)]) if stored == name:
                        yield called_name(each.value)
