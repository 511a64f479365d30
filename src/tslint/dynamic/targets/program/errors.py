"""Turns what `torch.export` or an ONNX exporter raises into one fault at the line to change."""

import ast
import operator
import re
from collections.abc import Sequence

import torch

from tslint.catalogue import data, export, shape
from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.deploy.runtime import machine
from tslint.dynamic.artifact import Refusal, Unchecked
from tslint.dynamic.devices.device import has_gpu
from tslint.dynamic.devices.pins import node_stack
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.raised import error_locals
from tslint.dynamic.results import Fault
from tslint.dynamic.targets.executed import executed_nodes
from tslint.dynamic.targets.program.constructs import is_report, operation, value_mechanism
from tslint.locate import error_sites, is_user_file, span_at, statement_key, text_stack

_NODE_SOURCE = re.compile(r"# (\S+?):(\d+):\d+")
_NEEDS_VALUES = re.compile(r"DataDependent|data-dependent|\.numpy\(\)|data is not allocated")
_FAKE_CONSTANT = re.compile(r"found a fake tensor in the exported program|\.numpy\(\) is not supp")
_OUTPUT_TYPE = re.compile(r"<class '[^']*?(\w+)'> (?:in output|because we didn't register)")
_SIZE_FUNCTION = re.compile(r"<built-in function (\w+)>(?: is not in _SYM_OPS|\. Failure message)")
_SIZE_NODE = re.compile(r"(?s)target=\w+\.(\w+)\].*assert op in _SYM_OPS")
"""The same from torch 2.9, whose assertion has no message."""
_NO_CUDA = re.compile(r"not compiled with CUDA|torch\.cuda\.\w+Tensor|NVIDIA driver|'CUDA' backend")
_NO_TRANSLATION = re.compile(
    r"No ONNX function found for <OpOverload\(op='(?:aten\.|prims\.)?(?P<new>[\w.]+)'"
    r"|Exporting the operator '(?:aten::)?(?P<legacy>[\w:]+)' to ONNX opset"
    r"(?:.* added in version (?P<opset>\d+))?"
)
_STATE_THE_SIZE = "state what holds for the size with `torch._check`, or keep the shape and mask"
_CONSTANT_ATTRIBUTE = "use an operator that takes the size as an input, or declare it fixed"


def refusal(bench: Bench, step: str, error: BaseException) -> Exception:
    """What to raise for an error in `step`, which is the name of the call that failed."""
    chain = [error]
    while chain[0].__cause__ and chain[0].__cause__ not in chain:
        chain.insert(0, chain[0].__cause__)
    said = f"{type(chain[0]).__name__}: {gist(str(chain[0]))}".rstrip(": ")
    if reason := machine.fault_in(error):
        return Unchecked(f"in `{step}`, {reason}")
    if not has_gpu() and _NO_CUDA.search(str(chain[0])):
        return Unchecked(f"`{step}` needs a real GPU for this model ({said})")
    rule, message, stack, advice = _diagnose(bench, step, chain)
    return Refusal(
        Fault(
            rule.code,
            stack[0] if stack else bench.entry_span,
            message or f"`{step}` refuses this: {gist(str(chain[0])) or said}",
            f"`{step}` raises {said}",
            help=advice,
            callers=tuple(stack[1:]),
        )
    )


def _diagnose(
    bench: Bench, step: str, chain: Sequence[BaseException]
) -> tuple[Rule, str | None, Sequence[Span], str | None]:
    text = f"{type(chain[0]).__name__}: {chain[0]}"
    sites = next(filter(None, map(error_sites, chain)), ())
    cut_off = "is not tracked with proxy" in text or (not sites and _FAKE_CONSTANT.search(text))
    if cut_off and (uses := data_attributes(bench)):
        return data.UNTRACED_ALIAS, f"`{step}` cannot follow `.data`", uses[:1], None
    if sites:
        stack: Sequence[Span] = [site.expression for site in sites]
        if "trace a dynamo-optimized function" in text:
            message = f"the legacy exporter traces, and {operation(sites[0])} cannot be traced"
            return export.EXPORT_FAILURE, message, stack, "use the default ONNX exporter"
        if _NEEDS_VALUES.search(text) and (known := value_mechanism(sites[0])):
            message = f"{known[1]} needs a tensor's values, which `{step}` does not have"
            rule = export.CHECK_OF_VALUES if is_report(sites[0]) else known[0]
            return rule, message, stack, None
        if "GuardOnDataDependent" in text:
            message = f"{operation(sites[0])} needs a size that only a tensor's values decide"
            return export.EXPORT_FAILURE, message, stack, _STATE_THE_SIZE
        return export.EXPORT_FAILURE, None, stack, None
    late = export.UNSAVEABLE_PROGRAM if step == "torch.export.save" else export.EXPORT_FAILURE
    if output := _OUTPUT_TYPE.search(text):
        message = f"`{step}` refuses an output of type `{output[1]}`"
        advice = "return a plain tuple or dict, or register the type with torch's pytree"
        return late, message, _calls_to(bench, output[1])[-1:], advice
    if function := _SIZE_FUNCTION.search(text) or _SIZE_NODE.search(str(chain[-1])):
        message = f"`{step}` has no operator for `{function[1]}()` of a size"
        stack = _calls_to(bench, function[1])[:1] or _node_spans(bench, chain)
        return late, message, stack, "compute sizes with `+`, `-`, `*`, `//` and `%`: `n * 3 // 5`"
    if missing := _NO_TRANSLATION.search(text):
        name, opset = missing["new"] or missing["legacy"], missing["opset"]
        message = f"`{step}` has no translation for the operator `{name}`"
        cure = f"set `onnx-opset` to {opset} or more" if opset else None
        return export.EXPORT_FAILURE, message, _node_spans(bench, chain), cure
    if "Unsupported attribute type" in text:
        message = "ONNX needs a constant where this operator is given a varying size"
        return shape.FROZEN_SIZE_ARGUMENT, message, _node_spans(bench, chain), _CONSTANT_ATTRIBUTE
    return export.EXPORT_FAILURE, None, _node_spans(bench, chain) or stack_spans(text), None


def gist(text: str) -> str:
    """The first sentence of a message, without colours or advice on filing bugs."""
    line = next(iter(re.sub(r"\x1b\[\d+m", "", text).strip().splitlines()), "")
    line = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : | \(unhinted: .*", "", line)
    sentence = re.split(r"(?<=[\w'>)])\.\s+(?=[A-Z(])", line)[0].rstrip(". :")
    return sentence if len(sentence) <= 200 else sentence[:197] + "..."


def stack_spans(text: str) -> tuple[Span, ...]:
    """The user's lines in a graph node's stack trace, innermost first."""
    legacy = (span_at(p, int(n)) for p, n in _NODE_SOURCE.findall(text) if is_user_file(p))
    return text_stack(text)[:: -1 if 'File "' in text else 1] or tuple(legacy)


def data_attributes(bench: Bench, *, written: bool = False) -> list[Span]:
    """Where the model uses `.data`, or only where it writes through it."""
    return [span for node, span in executed_nodes(bench) if _is_data(node, written)]


def _is_data(node: ast.AST, written: bool) -> bool:
    match node:
        case ast.Attribute(attr="data", ctx=context):
            return not written or isinstance(context, ast.Store)
        case ast.Attribute(value=ast.Attribute(attr="data"), attr=method):
            return written and method.endswith("_")
        case ast.Subscript(value=ast.Attribute(attr="data"), ctx=ast.Store()):
            return written
    return False


def _calls_to(bench: Bench, name: str) -> list[Span]:
    return [
        span
        for node, span in executed_nodes(bench)
        if isinstance(node, ast.Call)
        and name in (getattr(node.func, "id", None), getattr(node.func, "attr", None))
    ]


def _node_spans(bench: Bench, chain: Sequence[BaseException]) -> Sequence[Span]:
    """The source of the graph node that was being saved or translated."""
    frames = (variables for error in chain for variables in error_locals(error))
    for node in (variables.get(name) for variables in frames for name in ("node", "n")):
        if isinstance(node, torch.fx.Node) and (stack := node_source(bench, node)):
            return stack
        if isinstance(node, torch.Node) and (stack := node_stack(node)):
            return stack
    return ()


def node_source(bench: Bench, node: torch.fx.Node) -> tuple[Span, ...]:
    """A node remembers only `forward` frames, so a helper that calls its operator is added."""
    stack = stack_spans(node.meta.get("stack_trace") or "")
    calls = _calls_to(bench, operator_of(node)) if stack else []
    known = set(map(statement_key, stack))
    if len(calls) == 1 and statement_key(calls[0]) not in known:
        return (*calls, *stack)
    return stack


def operator_of(node: torch.fx.Node) -> str:
    if node.target is operator.getitem and node.all_input_nodes:
        return operator_of(node.all_input_nodes[0])
    return str(node.target).removeprefix("aten.").partition(".")[0]
