"""The replacements to try where only a run saw an operator fail, for want of a dtype or a rank."""

import ast
import re
from collections.abc import Iterator
from functools import partial

from tslint.catalogue.operators.cures import Cure, all_cures, cures_of_failure
from tslint.catalogue.operators.table import Failure, operators_of
from tslint.catalogue.shape import FROZEN_SIZE_ARGUMENT, SCALE_FACTOR_FROM_SIZE
from tslint.core.finding import Finding
from tslint.core.settings import Settings
from tslint.core.targets import CAPTURES
from tslint.rules.ast_calls import argument, called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.operands import operands_of
from tslint.rules.rewrites.replacements import with_cure, with_helpers
from tslint.rules.rewrites.table import Rewrite

_OF_VARYING_ARGUMENTS = (FROZEN_SIZE_ARGUMENT.code, SCALE_FACTOR_FROM_SIZE.code)
_ONE_SIDED = re.compile(r"torch\.fft\.(i?rfft[2n]?)")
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
    if finding.kind != "export" and finding.code not in _OF_VARYING_ARGUMENTS:
        return []
    routes = {*map(settings.capture_of, finding.targets), *set(finding.targets) - set(CAPTURES)}
    useful = {cure for route in routes for cure in _cures_of_failing_rows(route)}
    # The tables hold fixed sizes, and not every form of a call.
    useful |= {cure for cure in all_cures() if cure.varies or cure.only}
    cures = [cure for cure in all_cures() if cure in useful and any(map(cure.holds_for, routes))]
    # These suit nearly any line by their names alone, so the run must have seen complex numbers.
    of_complex = [cure for cure in cures if "complex64" in cure.when.get("dtype", ())]
    others = [cure for cure in cures if cure not in of_complex]
    others.sort(key=lambda cure: (cure.advice != finding.help, "dtype" in cure.when))
    cures = of_complex + others if finding.help in (c.advice for c in of_complex) else others
    first = [_one_sided_transforms] if "onnx" in routes else []
    return [*first, *(partial(_where_it_fits, cure) for cure in cures if cure.code)]


def _one_sided_transforms(draft: Draft) -> str:
    """All of the function's at once: the false length of one breaks another's buffer."""
    require(_ONE_SIDED.fullmatch(draft.callee(draft.node)))
    found = {
        call: next(cure for cure in all_cures() if cure.code and match[1] in cure.operators)
        for call in nodes_in(draft.function.body, ast.Call)
        if (match := _ONE_SIDED.fullmatch(draft.callee(call)))
    }
    require(len(found) > 1 and not any(argument(call, None, "out") for call in found))
    with_helpers(draft, found)
    return "use complex transforms in place of the one-sided ones"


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
    elif isinstance(node, ast.Subscript):
        require("getitem" in cure.operators)
    else:
        require(
            not {called_name(node).removesuffix("_"), *_layers(draft)}.isdisjoint(cure.operators)
        )
    if cure.varies:
        written = operands_of(draft, node, cure).written
        require(any(nodes_in([written[name]], ast.Name) for name in cure.varies if name in written))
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
