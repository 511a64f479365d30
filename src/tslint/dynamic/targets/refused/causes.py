"""Names the cause of a fault from the call that it arose in, and says what cures it."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tslint import locate
from tslint.catalogue import branch, export, shape
from tslint.catalogue.operators.cures import advice_for
from tslint.core.finding import Related, Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.targets.refused.calls import Call, eager_calls
from tslint.dynamic.targets.refused.idioms import ONE_STEP, RECURRENT, Route, idiom, takes_gradient
from tslint.dynamic.targets.refused.operators import operator_advice
from tslint.locate import holds_line

_OF_OPERATORS = frozenset(
    rule.code
    for rule in (
        *(export.EXPORT_FAILURE, export.TRANSLATION_MISMATCH, export.SPECIALISED_DIMENSION),
        shape.FROZEN_SIZE_ARGUMENT,
    )
)
_OF_LOOPS = (branch.LOOP_OVER_SIZE.code, branch.SPLIT_OF_VARYING_AXIS.code)
_NO_FAST_PATH = "call `torch.backends.mha.set_fastpath_enabled(False)` before you export"
_FAST_KERNELS = ("_native_multi_head_attention", "_transformer_encoder_layer_fwd")


def advised(bench: Bench, faults: Sequence[Fault], route: Route) -> list[Fault]:
    """Adds causes and cures to faults that have only a line, from eager mode's calls."""
    is_needed = any(_is_of_operator(fault) or fault.code in _OF_LOOPS for fault in faults)
    calls = eager_calls(bench) if is_needed else []
    gradient = next(filter(takes_gradient, calls), None)
    if gradient:  # What autograd records fails late, with an error that leads to no line.
        faults = [
            explained(gradient.placed(fault), gradient, route)
            if fault.code == export.EXPORT_FAILURE.code and fault.span == bench.entry_span
            else fault
            for fault in faults
        ]
    return [_advised(fault, calls, route) for fault in faults]


def _is_of_operator(fault: Fault) -> bool:
    return fault.code in _OF_OPERATORS and not fault.is_note


def _advised(fault: Fault, calls: Sequence[Call], route: Route) -> Fault:
    if fault.code in _OF_LOOPS and _steps_a_cell(fault.span, calls):
        return replace(fault, help=ONE_STEP)
    if not _is_of_operator(fault):
        return fault
    if fault.cause.operator in _FAST_KERNELS:
        return replace(fault, help=_NO_FAST_PATH)
    here = _calls_at(fault, calls)
    for call in here:
        if (reading := explained(fault, call, route)) is not fault:
            return with_operator(reading, call)
    return with_operator(fault, here[0]) if len({call.name for call in here}) == 1 else fault


def _steps_a_cell(span: Span, calls: Sequence[Call]) -> bool:
    """Whether the loop that starts here calls a recurrent layer or cell."""
    loop = locate.statement_at(span)
    lines = range(loop.lineno, (loop.end_lineno or 0) + 1) if loop else ()
    steps = (call for call in calls if call.name.removesuffix("_cell") in RECURRENT)
    return any(site.path == span.path and site.line in lines for c in steps for site in c.sites)


def _calls_at(fault: Fault, calls: Sequence[Call]) -> list[Call]:
    here = locate.statement_key(fault.span)
    near = [call for call in calls if locate.statement_key(call.sites[0].span) == here]
    exact = [call for call in near if call.sites[0].expression == fault.span]
    if fault.code == export.SPECIALISED_DIMENSION.code:
        recurrent = [call for call in exact or near if call.name in RECURRENT]
        return recurrent or exact
    named = [call for call in exact or near if call.name == fault.cause.operator]
    return named or exact


def explained(fault: Fault, call: Call, route: Route) -> Fault:
    """The fault with this call's cause and cure. If neither is known, the very same object."""
    if fault.code == export.SPECIALISED_DIMENSION.code and fault.help:
        return fault
    if found := idiom(fault, call, route):
        code = fault.code if fault.code in _OF_OPERATORS else export.EXPORT_FAILURE.code
        return replace(fault, code=code, message=found.message, help=found.help)
    if fault.code not in _OF_OPERATORS or Lack.OPSET in fault.cause.lacks:
        return fault
    if fault.code == export.TRANSLATION_MISMATCH.code and fault.help:
        return fault  # What the values showed is nearer the cause than the operator's usual cure.
    if fault.code == export.SPECIALISED_DIMENSION.code and call.name not in RECURRENT:
        return fault  # The catalogue's cures are for operators that a runtime lacks.
    advice = operator_advice(call, route, blames_dtype=Lack.DTYPE in fault.cause.lacks)
    return replace(fault, help=advice) if advice else fault


def with_operator(fault: Fault, call: Call) -> Fault:
    """The fault with this call as its operator, unless the error named one."""
    return replace(fault, cause=replace(fault.cause, operator=fault.cause.operator or call.name))


def autocast_fault(fault: Fault, call: Call) -> Fault | None:
    """One fault, at the `with`, for all that the runtime lacks in the dtype that autocast chose."""
    dtypes = fault.cause.dtypes
    is_of_other_dtype = dtypes - {"float32"} and dtypes.isdisjoint({"float16", "bfloat16"})
    if not (call.under_autocast and Lack.DTYPE in fault.cause.lacks) or is_of_other_dtype:
        return None
    spans = [site.expression for site in call.sites]
    span, *callers = next(_autocast_blocks(spans), spans)
    return replace(
        fault,
        span=span,
        message=f"autocast puts 16-bit operators into the file, and {fault.message}",
        help=advice_for("autocast"),
        related=(Related(spans[0], "the first such operator"),) if span != spans[0] else (),
        callers=tuple(callers),
    )


def _autocast_blocks(stack: Sequence[Span]) -> Iterator[list[Span]]:
    """Each `with` or decorator around these calls that names autocast, followed by its callers."""
    for depth, span in enumerate(stack):
        for node in reversed(locate.all_nodes(span.path)):
            if not holds_line(node, span.line):
                continue
            items = [item.context_expr for item in getattr(node, "items", ())]
            for context in (*items, *getattr(node, "decorator_list", ())):
                if "autocast" in ast.unparse(context):
                    yield [locate.span_of(span.path, context), *stack[depth + 1 :]]
