"""Turns what `torch.export` or an ONNX exporter raises into faults at the lines to change."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from traceback import extract_tb
from typing import Any, Literal

import torch

from tslint.catalogue import data, export, shape
from tslint.core.finding import Span
from tslint.core.rule import Rule
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import executed_nodes
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.artifact import Refusal, Unchecked
from tslint.dynamic.records.raised import chain_of
from tslint.dynamic.records.results import Cause, Fault, Lack
from tslint.dynamic.runtime import machine
from tslint.dynamic.runtime.device import has_gpu
from tslint.dynamic.runtime.pins import node_stack
from tslint.dynamic.targets.program.lines import Reading, lacking_fake, of_line, values_lacked
from tslint.dynamic.targets.program.messages import first_sentence, suggestion
from tslint.dynamic.targets.program.sources import (
    calls_to,
    data_attributes,
    data_writes,
    node_source,
    stack_spans,
    writes_to,
)
from tslint.dynamic.tracing.workarounds import returns_of_output
from tslint.internals import exporters
from tslint.internals.frames import nodes_in_hand
from tslint.locate import ONNX_STACK_KEY, Site, called_name, error_sites, is_own_file, statement_key

_FAKE_CONSTANT = re.compile(r"found a fake tensor in the exported program|\.numpy\(\) is not supp")
_OUTPUT_TYPE = re.compile(
    r"<class '[^']*?(\w+)'> (?:in output|because we didn't register)"
    r"|JIT inputs/outputs.*unsupported type: (?:\w+\.)*(\w+)"
)
_SIZE_FUNCTION = re.compile(r"<built-in function (\w+)>(?: is not in _SYM_OPS|\. Failure message)")
_SIZE_NODE = re.compile(r"(?s)target=\w+\.(\w+)\].*assert op in _SYM_OPS")
"""The error of `_SIZE_FUNCTION` as torch 2.9 raises it, in an assertion with no message."""
_NO_CUDA = re.compile(r"not compiled with CUDA|torch\.cuda\.\w+Tensor|NVIDIA driver|'CUDA' backend")
_NO_TRANSLATION = re.compile(
    r"No ONNX function found for <OpOverload\(op='(?:aten\.|prims\.)?(?P<new>[\w.]+)'"
    r"|Exporting the operator '(?:aten::)?(?P<legacy>[\w:]+)' to ONNX opset"
    r"(?:.* added in version (?P<opset>\d+))?"
    r"|unrecognized namespace (?P<custom>[\w:]+)"
)
_MUTATED = re.compile(r"Constant \S*?(\w+) is mutated in the forward method")
_OPTIMISER = re.compile(r"onnxscript.(optimizer|rewriter)")
_UNTRACKED = re.compile("is not tracked with proxy")
_NUMBER_AS_NODE = re.compile(r"'(int|float|bool|str)' object has no attribute")
_LACKS_SIZES = re.compile(r"unknown|not accessible|not known|dynamic", re.I)
_NEWER_OPSET = re.compile(r"try opset version (\d+)")
_NEWER = "set `onnx-opset` to {} or more"
_CONSTANT_ATTRIBUTE = "use an operator that takes the size as an input, or declare it fixed"
_SKIP_THE_SOLVER = (
    "the graph needs no such answer, so export "
    f'`with unittest.mock.patch("{exporters.SIZE_SOLVER}")`, as the script of `--save` does'
)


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


def refusal(
    bench: Bench, step: str, error: BaseException, relation: Sequence[Site] = ()
) -> Exception:
    """What to raise for an error in `step`, which is the name of the call that failed.

    `relation` is where the export last took two sizes to be equal.
    """
    chain = chain_of(error)
    if reason := machine.fault_in(error):
        return Unchecked(f"in `{step}`, {reason}")
    if not has_gpu() and _NO_CUDA.search(str(chain[0])):
        return Unchecked(f"`{step}` needs a real GPU for this model ({_said(chain[0])})")
    if exporters.arose_in_size_solver(chain[0]):
        message = f"two sizes must be equal here, and `{step}` fails to work out when they are"
        stack = [site.expression for site in relation]
        reading = Reading(export.EXPORT_FAILURE, message, stack, _SKIP_THE_SOLVER)
        return DeadEnd(replace(_fault(bench, step, chain[0], reading), cause=Cause(stage="solver")))
    if sites := next(filter(None, map(error_sites, chain)), ()):
        return Refusal(fault_on_line(bench, step, chain[0], sites))
    if found := _of_output(bench, step, chain[0]) or _of_number_returned(bench, step, chain[0]):
        fault = _fault(bench, step, chain[0], found)
        return OutputRefusal(replace(fault, cause=Cause(stage="output")))
    if found := _of_data(bench, step, _FAKE_CONSTANT, chain[0]) or _of_size(bench, step, chain):
        return Refusal(_fault(bench, step, chain[0], found))
    if found := _of_mutated_attribute(bench, chain[0]):
        return Refusal(_fault(bench, step, chain[0], found))
    if found := _of_default_bounds(bench, step):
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
    found = _of_data(bench, step, _UNTRACKED, error) or of_line(step, error, sites)
    return _fault(bench, step, error, found)


def alias_faults(bench: Bench, step: str, sites: Sequence[Site]) -> list[Fault]:
    """The fault of a `.data` that these lines read, unless they only ask for its shape."""
    stack = [site.expression for site in sites]
    if not stack or stack[0] not in data_attributes(bench):
        return []
    message = f"`{step}` cannot follow `.data`"
    found = _of_write(bench, step, stack) or Reading(data.UNTRACED_ALIAS, message, stack)
    proof = "it gives a tensor that is no part of the exported graph"
    return [fault_at(bench, found.rule, stack, found.message or message, proof, help=found.advice)]


def arose_in_tslint(error: BaseException) -> bool:
    return any(
        is_own_file(frame.filename) for frame in extract_tb(chain_of(error)[0].__traceback__)[-1:]
    )


def sizes_lacked(said: str) -> Lack:
    """Whether an exporter's or a runtime's error is about a size that it could not infer."""
    return Lack.SIZES if _LACKS_SIZES.search(said) else Lack.NOTHING


def _said(error: BaseException) -> str:
    return f"{type(error).__name__}: {first_sentence(str(error))}".rstrip(": ")


def _fault(bench: Bench, step: str, error: BaseException, found: Reading) -> Fault:
    if found.message is None and found.stack:  # The errors that `.data` causes do not name it.
        found = _of_write(bench, step, found.stack) or found
    lacks = found.lacks | sizes_lacked(_said(error)) | values_lacked(error)
    return fault_at(
        bench,
        found.rule,
        found.stack,
        found.message or f"`{step}` refuses this: {first_sentence(str(error)) or _said(error)}",
        f"`{step}` raises {_said(error)}",
        help=found.advice or (None if found.message else suggestion(str(error))),
        cause=Cause(found.operator, lacks, stage=_stage(error)),
    )


def _stage(error: BaseException) -> Literal["", "optimiser"]:
    files = (frame.filename for frame in extract_tb(error.__traceback__))
    return "optimiser" if any(map(_OPTIMISER.search, files)) else ""


def _of_data(
    bench: Bench, step: str, symptom: re.Pattern[str], error: BaseException
) -> Reading | None:
    is_cut_off = symptom.search(str(error)) or _UNTRACKED.search(str(error))
    if is_cut_off and (uses := data_attributes(bench)):
        read = Reading(data.UNTRACED_ALIAS, f"`{step}` cannot follow `.data`", uses[:1])
        return _of_write(bench, step, ()) or read
    return None


def _of_write(bench: Bench, step: str, stack: Sequence[Span]) -> Reading | None:
    """The write through `.data` at the top of this stack, or with no stack, the first."""
    for span, advice in data_writes(bench):
        if not stack or statement_key(span) == statement_key(stack[0]):
            message = f"`{step}` cannot follow a write through `.data`"
            return Reading(data.UNTRACED_ALIAS, message, (span, *stack[1:]), advice)
    return None


def _of_mutated_attribute(bench: Bench, error: BaseException) -> Reading | None:
    if not (found := _MUTATED.search(str(error))):
        return None
    message = f"`{found[1]}` is changed in place, and is neither a buffer nor an argument"
    advice = "compute a new tensor on each call; or, to keep state, pass it in and return it"
    return Reading(export.EXPORT_FAILURE, message, writes_to(bench, found[1])[:1], advice)


def _of_default_bounds(bench: Bench, step: str) -> Reading | None:
    """A saved `uniform_()` names its bound `from`, which Python cannot compile when it loads."""
    if step != "torch.export.load":
        return None
    calls = (each for each in executed_nodes(bench) if called_name(each[0]) == "uniform_")
    bare = [span for call, span in calls if isinstance(call, ast.Call) and not call.args]
    message = f"`{step}` cannot read a `uniform_` that was given no bounds"
    advice = "draw the numbers with `torch.rand_like`"
    return Reading(export.EXPORT_FAILURE, message, bare[:1], advice, "uniform_") if bare else None


def _late_rule(step: str) -> Rule:
    return export.UNSAVEABLE_PROGRAM if step == "torch.export.save" else export.EXPORT_FAILURE


def _of_output(bench: Bench, step: str, error: BaseException) -> Reading | None:
    if not (output := _OUTPUT_TYPE.search(str(error))):
        return None
    kind = output[1] or output[2]
    advice = "return its tensors in a plain tuple or dict, if need be from a wrapper"
    advice += "; or register the type with torch's pytree" * bool(output[1])
    stack = calls_to(bench, kind)[-1:] or returns_of_output(bench)
    return Reading(_late_rule(step), f"`{step}` refuses an output of type `{kind}`", stack, advice)


def _of_number_returned(bench: Bench, step: str, error: BaseException) -> Reading | None:
    number = _NUMBER_AS_NODE.search(str(error))
    if not number or extract_tb(error.__traceback__)[-1].name != "_handle_output_node":
        return None
    message = f"`{step}` refuses a Python `{number[1]}` among the outputs"
    advice = "leave it out" + ", or return it as `torch.tensor(n)`" * (number[1] != "str")
    return Reading(export.EXPORT_FAILURE, message, returns_of_output(bench), advice)


def _of_size(bench: Bench, step: str, chain: Sequence[BaseException]) -> Reading | None:
    function = _SIZE_FUNCTION.search(str(chain[0])) or _SIZE_NODE.search(str(chain[-1]))
    if not function:
        return None
    message = f"`{step}` has no operator for `{function[1]}()` of a size"
    stack = calls_to(bench, function[1])[:1] or _source(bench, _node_in(bench, chain))
    advice = "compute sizes with `+`, `-`, `*`, `//` and `%`: `n * 3 // 5`"
    return Reading(_late_rule(step), message, stack, advice)


def _of_node(step: str, error: BaseException, stack: Sequence[Span]) -> Reading:
    text = str(error)
    if missing := _NO_TRANSLATION.search(text):
        name, opset = missing["new"] or missing["legacy"] or missing["custom"], missing["opset"]
        message = f"`{step}` has no translation for the operator `{name}`"
        lacks = Lack.TRANSLATION | (Lack.OPSET if opset else Lack.NOTHING)
        advice = opset and _NEWER.format(opset)
        return Reading(export.EXPORT_FAILURE, message, stack, advice, name, lacks)
    if "Unsupported attribute type" in text:
        message = "ONNX needs a constant where this operator is given a varying size"
        return Reading(shape.FROZEN_SIZE_ARGUMENT, message, stack, _CONSTANT_ATTRIBUTE)
    if fake := lacking_fake(step, error, stack):
        return fake
    if _stage(error) == "optimiser":
        message = f"the optimiser of `{step}` fails on this"
        return Reading(export.EXPORT_FAILURE, message, stack)
    if newer := _NEWER_OPSET.search(text):
        advice = _NEWER.format(newer[1])
        return Reading(export.EXPORT_FAILURE, None, stack, advice, lacks=Lack.OPSET)
    return Reading(export.EXPORT_FAILURE, None, stack)


def _node_in(bench: Bench, chain: Sequence[BaseException]) -> Any:
    """The graph node that was being saved, decomposed or translated."""
    return next((node for node in nodes_in_hand(*chain) if _source(bench, node)), None)


def remembered_stack(node: Any) -> str:
    if isinstance(node, torch.fx.Node):
        return str(node.meta.get("stack_trace") or "")
    if isinstance(node, torch.Node):
        return str(node.sourceRange())
    translated = getattr(node, "metadata_props", {})
    return str(translated.get(ONNX_STACK_KEY, ""))


def _source(bench: Bench, node: object) -> Sequence[Span]:
    if isinstance(node, torch.fx.Node):
        return node_source(bench, node)
    return node_stack(node) if isinstance(node, torch.Node) else stack_spans(remembered_stack(node))
