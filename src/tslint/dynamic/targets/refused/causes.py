"""Names the cause of a fault from the call that it arose in, and says what cures it."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import torch

from tslint import locate
from tslint.catalogue import branch, export, shape
from tslint.catalogue.operators.cures import advice_for
from tslint.core.finding import Related, Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.targets.refused.calls import Call, eager_calls
from tslint.dynamic.targets.refused.operators import operator_advice
from tslint.locate import holds_line

Route = str
"""A target's name, or that of a capture other than its usual one."""

_OF_OPERATORS = frozenset(
    rule.code
    for rule in (
        *(export.EXPORT_FAILURE, export.TRANSLATION_MISMATCH, export.SPECIALISED_DIMENSION),
        shape.FROZEN_SIZE_ARGUMENT,
    )
)
_OF_LOOPS = (branch.LOOP_OVER_SIZE.code, branch.SPLIT_OF_VARYING_AXIS.code)
_RECURRENT = {"lstm": "LSTM", "gru": "GRU", "rnn_tanh": "RNN", "rnn_relu": "RNN"}
_PACKING = frozenset(
    {"pack_padded_sequence", "pad_packed_sequence", "pack_sequence", "PackedSequence"}
)

_ONE_STEP = (
    "export one step of the recurrent layer, with its state as an input and an output, "
    "and loop in the caller"
)
_LENGTH_FROM_INPUT = (
    "read the length from the recurrent layer's input, and never from its output, as `.shape`, "
    "`expand_as` and `reshape` do; or set `onnx-legacy`"
)
_NO_PACKING = (
    "run the recurrent layer on the padded batch, and mask or gather its output by the lengths; "
    "for a backward direction, reverse each row within its length first"
)
_NO_MASK_CHECK = "build the encoder with `enable_nested_tensor=False`"
_NO_FAST_PATH = "call `torch.backends.mha.set_fastpath_enabled(False)` before you export"
_BATCH_AXIS = "put `unsqueeze(0)` before this, and `squeeze(0)` after it"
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
        return replace(fault, help=_ONE_STEP)
    if not _is_of_operator(fault):
        return fault
    if fault.cause.operator in _FAST_KERNELS:
        return replace(fault, help=_NO_FAST_PATH)
    readings = (explained(fault, call, route) for call in _calls_at(fault, calls))
    return next((each for each in readings if each is not fault), fault)


def _steps_a_cell(span: Span, calls: Sequence[Call]) -> bool:
    """Whether the loop that starts here calls a recurrent layer or cell."""
    loop = locate.statement_at(span)
    lines = range(loop.lineno, (loop.end_lineno or 0) + 1) if loop else ()
    steps = (call for call in calls if call.name.removesuffix("_cell") in _RECURRENT)
    return any(site.path == span.path and site.line in lines for c in steps for site in c.sites)


def _calls_at(fault: Fault, calls: Sequence[Call]) -> list[Call]:
    here = locate.statement_key(fault.span)
    near = [call for call in calls if locate.statement_key(call.sites[0].span) == here]
    exact = [call for call in near if call.sites[0].expression == fault.span]
    if fault.code == export.SPECIALISED_DIMENSION.code:
        return [call for call in exact or near if call.name in _RECURRENT and not fault.help]
    named = [call for call in exact or near if call.name == fault.cause.operator]
    return named or exact


def explained(fault: Fault, call: Call, route: Route) -> Fault:
    """The fault with this call's cause and cure. If neither is known, the very same object."""
    if found := _construct(fault, call, route):
        code = fault.code if fault.code in _OF_OPERATORS else export.EXPORT_FAILURE.code
        return replace(fault, code=code, message=found[0], help=found[1])
    if fault.code not in _OF_OPERATORS or Lack.OPSET in fault.cause.lacks:
        return fault
    if fault.code == export.TRANSLATION_MISMATCH.code and fault.help:
        return fault  # What the values showed is nearer the cause than the operator's usual cure.
    advice = operator_advice(call, route, blames_dtype=Lack.DTYPE in fault.cause.lacks)
    return replace(fault, help=advice) if advice else fault


def _construct(fault: Fault, call: Call, route: Route) -> tuple[str, str | None] | None:
    """The message and the cure, for a cause that is no single operator."""
    if takes_gradient(call):
        message = "this takes a gradient with autograd, which the exporter cannot follow"
        return message, advice_for("grad")
    if "_detect_is_causal_mask" in call.inside:
        return _causal_mask(call)
    if call.name == "_nested_tensor_from_mask_left_aligned":
        return "`TransformerEncoder` reads the padding mask's values", _NO_MASK_CHECK
    if _PACKING.intersection(call.inside) or "packed_sequence" in call.name:
        return "the sizes of a packed sequence depend on the values of its lengths", _NO_PACKING
    if call.name in _RECURRENT and fault.code == export.SPECIALISED_DIMENSION.code:
        return _recurrence(fault, _RECURRENT[call.name], route)
    has_other_cause = fault.help or fault.cause.lacks & (Lack.DTYPE | Lack.TRANSLATION)
    if route == "onnx-legacy" and _is_unbatched(call) and not has_other_cause:
        rank = call.operands[0].rank
        message = f"`{call.name}` is given {rank} axes, and ONNX needs a batch and a channel axis"
        return message, _BATCH_AXIS
    return None


def _is_unbatched(call: Call) -> bool:
    sides = re.search(r"(?:pool|conv|conv_transpose)(\d)d", call.name)
    return sides is not None and [each.rank for each in call.operands[:1]] == [int(sides[1]) + 1]


def takes_gradient(call: Call) -> bool:
    return call.function in (torch.autograd.grad, torch.autograd.backward, torch.Tensor.backward)


def _causal_mask(call: Call) -> tuple[str, str]:
    layers = [name.removesuffix(".forward") for name in call.inside if name.endswith(".forward")]
    flag = "tgt_is_causal" if layers[-1] == "TransformerDecoder" else "is_causal"
    if flag == "is_causal" and "Transformer" in layers:
        flag = "src_is_causal"
    return (
        f"`{layers[-1]}` reads the mask's values to learn whether it is causal",
        f"pass `{flag}=True` in this call for a causal mask, and `{flag}=False` for any other",
    )


def _recurrence(fault: Fault, layer: str, route: Route) -> tuple[str, str]:
    limit = f"the export to {fault.cause.limit}"
    if route == "onnx" and layer != "RNN":
        cause = f"the exporter gives the output of this `{layer}` the example's length"
        return f"{cause}, which limits {limit}", _LENGTH_FROM_INPUT
    other = "; or set `onnx-legacy`" if route == "onnx" else ""
    return f"the exporter unrolls this `{layer}`, which limits {limit}", _ONE_STEP + other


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
