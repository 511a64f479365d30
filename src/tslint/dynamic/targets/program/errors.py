"""Turns what `torch.export` or an ONNX exporter raises into faults at the lines to change."""

import re
from collections.abc import Sequence
from dataclasses import replace
from traceback import extract_tb
from typing import Any, Literal, NamedTuple

import torch

from tslint.catalogue import data, export, shape
from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.artifact import Refusal, Unchecked
from tslint.dynamic.records.raised import chain_of
from tslint.dynamic.records.results import Cause, Fault, Lack
from tslint.dynamic.runtime import machine
from tslint.dynamic.runtime.device import has_gpu
from tslint.dynamic.runtime.pins import node_stack
from tslint.dynamic.targets.program.constructs import is_report, operation, value_mechanism
from tslint.dynamic.targets.program.messages import first_sentence, suggestion
from tslint.dynamic.targets.program.sources import (
    calls_to,
    data_attributes,
    node_source,
    stack_spans,
    writes_to,
)
from tslint.dynamic.tracing.workarounds import returns_of_output
from tslint.internals import exporters
from tslint.internals.frames import nodes_in_hand
from tslint.locate import Site, error_sites, is_own_file

_NEEDS_VALUES = re.compile(r"DataDependent|data-dependent|\.numpy\(\)|data is not allocated")
_FAKE_CONSTANT = re.compile(r"found a fake tensor in the exported program|\.numpy\(\) is not supp")
_OUTPUT_TYPE = re.compile(r"<class '[^']*?(\w+)'> (?:in output|because we didn't register)")
_SIZE_FUNCTION = re.compile(r"<built-in function (\w+)>(?: is not in _SYM_OPS|\. Failure message)")
_SIZE_NODE = re.compile(r"(?s)target=\w+\.(\w+)\].*assert op in _SYM_OPS")
"""The error of `_SIZE_FUNCTION` as torch 2.9 raises it, in an assertion with no message."""
_NO_CUDA = re.compile(r"not compiled with CUDA|torch\.cuda\.\w+Tensor|NVIDIA driver|'CUDA' backend")
_NO_TRANSLATION = re.compile(
    r"No ONNX function found for <OpOverload\(op='(?:aten\.|prims\.)?(?P<new>[\w.]+)'"
    r"|Exporting the operator '(?:aten::)?(?P<legacy>[\w:]+)' to ONNX opset"
    r"(?:.* added in version (?P<opset>\d+))?"
)
_MUTATED = re.compile(r"Constant \S*?(\w+) is mutated in the forward method")
_OPTIMISER = re.compile(r"onnxscript.(optimizer|rewriter)")
_UNTRACKED = re.compile("is not tracked with proxy")
_NUMBER_AS_NODE = re.compile(r"'(int|float|bool|str)' object has no attribute")
_LACKS_SIZES = re.compile(r"unknown|not accessible|not known|dynamic", re.I)
_SUGGESTED_CHECK = re.compile(r"^ +\d\. (torch\._check.*)", re.M)
_GUARD_ON_FLOAT = re.compile(r"data-dependent expression .*\bzuf\d")
"""A guard on a float read from a tensor, which torch names `zuf0`. An integer is `u0`."""
_NEWER_OPSET = re.compile(r"try opset version (\d+)")
_NEWER = "set `onnx-opset` to {} or more"
_STATE_THE_SIZE = "state what holds for the size with `torch._check`, or keep the shape and mask"
_KEEP_THE_TENSOR = (
    "keep the number in its tensor, with no `.item()` or `float()`, and use tensor operators "
    "such as `clamp` for `min` and `max`"
)
_CONSTANT_ATTRIBUTE = "use an operator that takes the size as an input, or declare it fixed"


class NodeRefusal(Refusal):
    """The model was captured, and these nodes of its graph cannot be translated or loaded."""

    def __init__(self, faults: Sequence[Fault], stacks: Sequence[str]) -> None:
        super().__init__(*faults)
        self.stacks = stacks
        """For each fault, the stack that its node remembers."""


class OutputRefusal(Refusal):
    """The model ran under the exporter, which does not take the type of what it returned."""


class DeadEnd(Refusal):
    """Another export would get no further, and would repeat a costly search for the line."""


class _Reading(NamedTuple):
    """What an error means. With no message, the error's own text is quoted."""

    rule: Rule
    message: str | None
    stack: Sequence[Span]
    advice: str | None = None
    operator: str = ""
    lacks: Lack = Lack.NOTHING


def refusal(bench: Bench, step: str, error: BaseException) -> Exception:
    """What to raise for an error in `step`, which is the name of the call that failed."""
    chain = chain_of(error)
    if reason := machine.fault_in(error):
        return Unchecked(f"in `{step}`, {reason}")
    if not has_gpu() and _NO_CUDA.search(str(chain[0])):
        return Unchecked(f"`{step}` needs a real GPU for this model ({_said(chain[0])})")
    if sites := next(filter(None, map(error_sites, chain)), ()):
        return Refusal(fault_on_line(bench, step, chain[0], sites))
    if found := _of_output(bench, step, chain[0]) or _of_number_returned(bench, step, chain[0]):
        fault = _fault(bench, step, chain[0], found)
        return OutputRefusal(replace(fault, cause=Cause(stage="output")))
    if found := _of_data(bench, step, _FAKE_CONSTANT, chain[0]) or _of_size(bench, step, chain):
        return Refusal(_fault(bench, step, chain[0], found))
    if found := _of_mutated_attribute(bench, chain[0]):
        return Refusal(_fault(bench, step, chain[0], found))
    if (node := _node_in(bench, chain)) is None:
        unknown = _of_node(step, chain[0], stack_spans(str(chain[0])))
        return Refusal(_fault(bench, step, chain[0], unknown))
    others = exporters.untranslatable(node.graph, *chain) if isinstance(node, torch.fx.Node) else ()
    failures = [(node, chain[0]), *(each for each in others if each[0] is not node)]
    faults = [
        _fault(bench, step, raised, _of_node(step, raised, _source(bench, each)))
        for each, raised in failures
    ]
    return NodeRefusal(faults, [remembered_stack(each) for each, _ in failures])


def fault_on_line(bench: Bench, step: str, error: BaseException, sites: Sequence[Site]) -> Fault:
    """The fault for an error that was raised while these lines of the model ran."""
    found = _of_data(bench, step, _UNTRACKED, error) or _of_line(step, error, sites)
    return _fault(bench, step, error, found)


def arose_in_tslint(error: BaseException) -> bool:
    return any(
        is_own_file(frame.filename) for frame in extract_tb(chain_of(error)[0].__traceback__)[-1:]
    )


def sizes_lacked(said: str) -> Lack:
    """Whether an exporter's or a runtime's error is about a size that it could not infer."""
    return Lack.SIZES if _LACKS_SIZES.search(said) else Lack.NOTHING


def _said(error: BaseException) -> str:
    return f"{type(error).__name__}: {first_sentence(str(error))}".rstrip(": ")


def _fault(bench: Bench, step: str, error: BaseException, found: _Reading) -> Fault:
    return fault_at(
        bench,
        found.rule,
        found.stack,
        found.message or f"`{step}` refuses this: {first_sentence(str(error)) or _said(error)}",
        f"`{step}` raises {_said(error)}",
        help=found.advice or (None if found.message else suggestion(str(error))),
        cause=Cause(found.operator, found.lacks | sizes_lacked(_said(error)), stage=_stage(error)),
    )


def _stage(error: BaseException) -> Literal["", "optimiser"]:
    files = (frame.filename for frame in extract_tb(error.__traceback__))
    return "optimiser" if any(map(_OPTIMISER.search, files)) else ""


def _of_line(step: str, error: BaseException, sites: Sequence[Site]) -> _Reading:
    text, stack = f"{type(error).__name__}: {error}", [site.expression for site in sites]
    checks = " or ".join(f"`{check}`" for check in _SUGGESTED_CHECK.findall(text))
    stated = checks and f"if one of these always holds, state it before this line: {checks}"
    if "trace a dynamo-optimized function" in text:
        message = f"the legacy exporter traces, and {operation(sites[0])} cannot be traced"
        return _Reading(export.EXPORT_FAILURE, message, stack, "use the default ONNX exporter")
    if _NEEDS_VALUES.search(text) and (known := value_mechanism(sites[0])):
        message = f"{known[1]} needs a tensor's values, which `{step}` does not have"
        rule = export.CHECK_OF_VALUES if is_report(sites[0]) else known[0]
        advice = stated and f"{rule.help_for(('export',))}; or, {stated}"
        return _Reading(rule, message, stack, advice)
    if "GuardOnDataDependent" in text and _GUARD_ON_FLOAT.search(text):
        message = f"{operation(sites[0])} needs the value of a float that was read from a tensor"
        return _Reading(data.TENSOR_TO_PYTHON, message, stack, _KEEP_THE_TENSOR)
    if "GuardOnDataDependent" in text:
        message = f"{operation(sites[0])} needs a size that only a tensor's values decide"
        advice = f"keep the shape and mask; or, {stated}" if stated else _STATE_THE_SIZE
        return _Reading(export.EXPORT_FAILURE, message, stack, advice)
    return _Reading(export.EXPORT_FAILURE, None, stack)


def _of_data(
    bench: Bench, step: str, symptom: re.Pattern[str], error: BaseException
) -> _Reading | None:
    is_cut_off = symptom.search(str(error)) or _UNTRACKED.search(str(error))
    if is_cut_off and (uses := data_attributes(bench)):
        return _Reading(data.UNTRACED_ALIAS, f"`{step}` cannot follow `.data`", uses[:1])
    return None


def _of_mutated_attribute(bench: Bench, error: BaseException) -> _Reading | None:
    if not (found := _MUTATED.search(str(error))):
        return None
    message = f"`{found[1]}` is changed in place, and is neither a buffer nor an argument"
    advice = "compute a new tensor on each call; or, to keep state, pass it in and return it"
    return _Reading(export.EXPORT_FAILURE, message, writes_to(bench, found[1])[:1], advice)


def _late_rule(step: str) -> Rule:
    return export.UNSAVEABLE_PROGRAM if step == "torch.export.save" else export.EXPORT_FAILURE


def _of_output(bench: Bench, step: str, error: BaseException) -> _Reading | None:
    if not (output := _OUTPUT_TYPE.search(str(error))):
        return None
    message = f"`{step}` refuses an output of type `{output[1]}`"
    advice = "return a plain tuple or dict, or register the type with torch's pytree"
    return _Reading(_late_rule(step), message, calls_to(bench, output[1])[-1:], advice)


def _of_number_returned(bench: Bench, step: str, error: BaseException) -> _Reading | None:
    number = _NUMBER_AS_NODE.search(str(error))
    if not number or extract_tb(error.__traceback__)[-1].name != "_handle_output_node":
        return None
    message = f"`{step}` refuses a Python `{number[1]}` among the outputs"
    advice = "return it as a tensor, with `torch.tensor(n)`, or leave it out"
    return _Reading(export.EXPORT_FAILURE, message, returns_of_output(bench), advice)


def _of_size(bench: Bench, step: str, chain: Sequence[BaseException]) -> _Reading | None:
    function = _SIZE_FUNCTION.search(str(chain[0])) or _SIZE_NODE.search(str(chain[-1]))
    if not function:
        return None
    message = f"`{step}` has no operator for `{function[1]}()` of a size"
    stack = calls_to(bench, function[1])[:1] or _source(bench, _node_in(bench, chain))
    advice = "compute sizes with `+`, `-`, `*`, `//` and `%`: `n * 3 // 5`"
    return _Reading(_late_rule(step), message, stack, advice)


def _of_node(step: str, error: BaseException, stack: Sequence[Span]) -> _Reading:
    text = str(error)
    if missing := _NO_TRANSLATION.search(text):
        name, opset = missing["new"] or missing["legacy"], missing["opset"]
        message = f"`{step}` has no translation for the operator `{name}`"
        lacks = Lack.TRANSLATION | (Lack.OPSET if opset else Lack.NOTHING)
        advice = opset and _NEWER.format(opset)
        return _Reading(export.EXPORT_FAILURE, message, stack, advice, name, lacks)
    if "Unsupported attribute type" in text:
        message = "ONNX needs a constant where this operator is given a varying size"
        return _Reading(shape.FROZEN_SIZE_ARGUMENT, message, stack, _CONSTANT_ATTRIBUTE)
    if newer := _NEWER_OPSET.search(text):
        advice = _NEWER.format(newer[1])
        return _Reading(export.EXPORT_FAILURE, None, stack, advice, lacks=Lack.OPSET)
    return _Reading(export.EXPORT_FAILURE, None, stack)


def _node_in(bench: Bench, chain: Sequence[BaseException]) -> Any:
    """The graph node that was being saved, decomposed or translated."""
    return next((node for node in nodes_in_hand(*chain) if _source(bench, node)), None)


def remembered_stack(node: Any) -> str:
    is_exported = isinstance(node, torch.fx.Node)
    return str(node.meta.get("stack_trace") or "" if is_exported else node.sourceRange())


def _source(bench: Bench, node: object) -> Sequence[Span]:
    if isinstance(node, torch.fx.Node):
        return node_source(bench, node)
    return node_stack(node) if isinstance(node, torch.Node) else ()
