"""The rule and the message for a value that froze."""

import ast
import re
from dataclasses import replace
from typing import Any

from torch import Tensor

from tslint import locate
from tslint.catalogue import branch, data, shape, state
from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.tracing.arguments import LITERALS
from tslint.dynamic.tracing.recording import Escape, EscapeRoute
from tslint.dynamic.tracing.tracer import Tracer
from tslint.locate import Site


def frozen_fault(site: Site, tracer: Tracer, traced_with: Example, mismatch: Mismatch) -> Fault:
    bench = tracer.bench
    frozen, natural = tracer.record(traced_with), tracer.record(mismatch.example)
    escapes = {**frozen.escapes, **natural.escapes}
    changes = [(r, frozen.first_change(r, escapes[r])) for r in escapes if r.site == site]
    route, change = next((pair for pair in changes if pair[1]), changes[0])
    escape = escapes[route][0]
    stack = [s.span for s in route.stack if locate.is_user_file(s.file)]
    span = stack[0] if stack else bench.entry_span
    same_shapes = inputs.shapes(mismatch.example) == inputs.shapes(traced_with)
    is_size = escape.sizes is not None and not (same_shapes and change)
    rule, message = _cause(route, escape, span, is_size)
    if rule is branch.BRANCH_ON_SIZE and bench.writes_state and _refills_attribute(span):
        rule, message = state.STALE_CACHE, "the trace keeps the cached value for every size"
    proof = mismatch.description
    if change and (before := _shown(change[0].value)) and (after := _shown(change[1].value)):
        proof += f"; the trace keeps {before} here, where this input gives {after}"
    return fault_at(bench, rule, stack, message, replace(mismatch, description=proof))


def _cause(route: EscapeRoute, escape: Escape, span: Span, is_size: bool) -> tuple[Rule, str]:
    text = locate.source_line(span.path, span.line)[span.column - 1 : span.end_column - 1]
    kind, operator = route.kind, route.operator
    if kind == "alias":
        return data.UNTRACED_ALIAS, "the tracer cannot follow this tensor"
    if kind == "update":
        return shape.ALIASED_SIZE_UPDATE, "under the tracer this changes the size for every name"
    if kind == "broadcast":
        return shape.BROADCAST_ASSIGNMENT, "the trace keeps the shape that this broadcasts to"
    if kind == "pieces" and not re.search("split|chunk|unbind", text):
        return branch.LOOP_OVER_SIZE, "the trace keeps the number of rows that this goes through"
    if kind == "pieces":
        return branch.SPLIT_OF_VARYING_AXIS, "the trace keeps the number of pieces"
    if kind == "numpy" or "numpy" in escape.inside.replace("\\", "/").split("/"):
        rule = shape.SIZE_TO_NUMPY if is_size else data.TENSOR_TO_NUMPY
        return rule, "what NumPy computes here is a constant in the trace"
    if (kind == "argument" and operator in LITERALS) or re.search(r"Tensor\(", text):
        rule = shape.SIZE_IN_TENSOR_LITERAL if is_size else data.TENSORS_IN_LITERAL
        return rule, "the new tensor is a constant in the trace"
    if is_size:
        return _size_cause(route, escape, span, text)
    if kind == "branch":
        return data.BRANCH_ON_VALUE, "the trace keeps one outcome of this test on a tensor's values"
    return data.TENSOR_TO_PYTHON, "a tensor's value becomes a constant in the trace here"


def _size_cause(route: EscapeRoute, escape: Escape, span: Span, text: str) -> tuple[Rule, str]:
    if route.kind == "branch" and re.match(r"(.*= *)?(min|max)\(", text):
        return branch.MIN_MAX_OF_SIZE, "the trace keeps the side that won when it was made"
    if re.search(r"\brange\(", text) or (
        route.kind == "branch" and isinstance(locate.statement_at(span), ast.While)
    ):
        return branch.LOOP_OVER_SIZE, "the trace keeps the number of turns of this loop"
    if route.kind == "branch":
        return branch.BRANCH_ON_SIZE, "the trace keeps one outcome of this test on a size"
    if route.operator == "interpolate" or escape.inside.endswith("upsampling.py"):
        return shape.SCALE_FACTOR_FROM_SIZE, "the trace keeps this scale factor for every size"
    if route.kind == "argument":
        return shape.FROZEN_SIZE_ARGUMENT, f"`{route.operator}` records this size as a constant"
    if route.operator == "stride" or text.endswith(".numel()"):
        return shape.UNTRACED_SIZE_QUERY, "the tracer does not record this question about a size"
    if "jit" in escape.inside.replace("\\", "/").split("/"):
        return shape.SIZE_TO_SCRIPTED_INT, "the scripted helper gets this size as a constant"
    if route.operator == "__index__" and re.fullmatch(r"[\w.]+\[.*\]|\[.*\] *\*.*", text):
        return shape.SIZE_IN_SEQUENCE, "the trace keeps the size that this sequence was given"
    return shape.SIZE_TO_PYTHON, "a size becomes a constant in the trace here"


def _refills_attribute(span: Span) -> bool:
    statement = locate.statement_at(span)
    return isinstance(statement, ast.If) and any(
        isinstance(node, (ast.Attribute, ast.Subscript))
        and isinstance(node.ctx, ast.Store)
        and ast.unparse(node).startswith("self.")
        for node in ast.walk(statement)
    )


def _shown(value: Any) -> str | None:
    if isinstance(value, dict):
        return ", ".join(filter(None, map(_shown, value.values())))
    if isinstance(value, Tensor) or hasattr(value, "tobytes"):
        return _shown(value.item()) if not value.shape else None
    if isinstance(value, float):
        return f"{value:.4g}"
    return str(value) if isinstance(value, (int, list)) and len(str(value)) <= 40 else None
