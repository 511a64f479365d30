"""A tensor that is kept until the size changes, computed afresh in a trace."""

import ast
import re
from collections.abc import Sequence

from tslint.analysis.values import Function as KnownFunction
from tslint.analysis.values import Partial
from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.file_facts import has_identifier
from tslint.rules.rewrites.choices import branch_of, sides_of
from tslint.rules.rewrites.draft import Draft, Unsuitable, require
from tslint.rules.rewrites.export_mode import decide
from tslint.rules.rewrites.facts.attribute_writers import (
    is_written,
    require_sole_writer,
    written_attributes,
)
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store

_OF_THE_SHAPE = re.compile(r"shape|size|dtype|device|dim|ndim|new_(zeros|ones|full)")
_NOT_REPEATABLE = "rand|normal|uniform|bernoulli|dropout|empty|Parameter|register_"


def recompute_while_tracing(draft: Draft) -> str:
    """Eager mode keeps its cache, and with it whatever another file or a checkpoint puts there."""
    branch = branch_of(draft)
    match sides_of(draft, branch):
        case ([ast.Return(None)], refill):
            outcome = False
        case (refill, []):
            outcome = True
        case _:
            raise Unsuitable
    _require_refill_from_sizes(draft, refill)
    # An export refuses a `forward` that assigns tensor attributes.
    draft.only_for("trace", "script", cure="computing it afresh")
    decide(draft, branch.test, outcome)
    draft.assume("it depends on nothing but the sizes")
    if any(isinstance(each, ast.Lt | ast.LtE | ast.Gt | ast.GtE) for each in ast.walk(branch.test)):
        draft.assume("a longer one starts as a shorter one")
    return "compute it afresh while tracing"


def _require_refill_from_sizes(draft: Draft, refill: Sequence[ast.AST]) -> None:
    syntax = draft.syntax
    require(all(isinstance(each, ast.Assign) for each in refill))
    nodes = nodes_in(refill, ast.AST)
    stored = written_attributes(syntax, refill)
    require(stored and stored.isdisjoint(syntax.facts.parameters))
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in stored and not is_written(syntax, node):
            written = (n for n in nodes if getattr(n, "attr", "") == node.attr and is_store(n))
            require(any(syntax.dominates(each, node) for each in written))
        elif isinstance(node, ast.Name) and any(t.live for t in seen_tensors(draft, node)):
            is_own = any(each in nodes for each in syntax.stores(node))
            reason = "the cache may depend on the values of {}, and not only on sizes"
            require(is_own or _gives_only_its_shape(syntax, node), reason, node)
        elif isinstance(node, ast.Call):
            _require_repeatable(draft, node)
    require_sole_writer(draft, refill)


def _definitions(syntax: Syntax, call: ast.AST) -> list[Function]:
    name = called_name(call)
    return [n for n in ast.walk(syntax.tree) if isinstance(n, Function) and n.name == name]


def _require_repeatable(draft: Draft, call: ast.Call) -> None:
    """No layer, whose weights change, and no random numbers."""
    require(not has_identifier(call.func, _NOT_REPEATABLE), "{} may differ each time", call)
    seen = draft.values(call.func)
    if any(isinstance(value, KnownFunction | Partial) for value in seen):
        found = _definitions(draft.syntax, call)
        require(len(found) == 1 and not has_identifier(found[0], _NOT_REPEATABLE))
        callees = (node.func for node in nodes_in(found, ast.Call))
        require(not any(re.fullmatch(r"self\.\w+", ast.unparse(each)) for each in callees))
    else:
        require(not re.fullmatch(r"self\.\w+(\[.*\])?", ast.unparse(call.func)))
    code = [call, *_definitions(draft.syntax, call)]
    for name in {node.attr for node in nodes_in(code, ast.Attribute)}:
        require(name not in draft.syntax.facts.parameters and name != "weight")


def _gives_only_its_shape(syntax: Syntax, node: ast.expr, depth: int = 2) -> bool:
    parent = syntax.parent(node)
    if isinstance(parent, ast.Subscript) and parent.value is node:
        return _gives_only_its_shape(syntax, parent, depth)
    if isinstance(parent, ast.Attribute):
        return bool(_OF_THE_SHAPE.fullmatch(parent.attr))
    if re.fullmatch(r"(zeros|ones|full)_like|type_as|to|_move_like", called_name(parent)):
        return True
    found = _definitions(syntax, parent)
    if not depth or len(found) != 1 or not isinstance(parent, ast.Call) or node not in parent.args:
        return False
    names = [each.arg for each in found[0].args.args if each.arg not in ("self", "cls")]
    mentions = [
        n for name in names[parent.args.index(node) :][:1] for n in syntax.mentions(found[0], name)
    ]
    return all(_gives_only_its_shape(syntax, each, depth - 1) for each in mentions)
