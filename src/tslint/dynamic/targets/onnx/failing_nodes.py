"""From an error of ONNX Runtime's to the nodes behind it, and from those to the user's lines."""

import copy
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import onnx

from tslint.audit.onnx import kernels, loading
from tslint.audit.onnx.flow import Flow
from tslint.audit.onnx.nodes import all_nodes, stack_text
from tslint.audit.onnx.skeleton import without_weights
from tslint.catalogue.export import EXPORT_FAILURE, TRANSLATION_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging.culprits import first_by_bisection
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.results import Cause, Fault, Lack
from tslint.dynamic.targets.program.errors import NodeRefusal, sizes_lacked
from tslint.dynamic.targets.program.messages import tidy
from tslint.dynamic.targets.program.sources import stack_spans

_MOST_NODES = 40
_WRONG_TYPE = re.compile(r"Type 'tensor\(\w+\)' of input parameter .*? of operator \((\w+)\)")
_OF_TYPES = re.compile(r"Type Error|NOT_IMPLEMENTED|unsupported type")
_PREAMBLE = re.compile(r"This is an invalid model\.|Node \(.*?\) Op \(\w+\)|\[\w+Error\]")
_TORCH_NAMES = {"double": "float64", "float": "float32"}


def load_refusal(bench: Bench, path: Path, error: Exception) -> NodeRefusal:
    model = without_weights(onnx.load(path, load_external_data=False))
    with suppress(onnx.shape_inference.InferenceError):
        model = onnx.shape_inference.infer_shapes(model)
    found = [_load_fault(bench, model, node, text) for node, text in _unloadable(model)]
    faults, stacks = zip(*found or [_load_fault(bench, model, None, str(error))], strict=True)
    return NodeRefusal(faults, stacks)


def _load_fault(
    bench: Bench, model: onnx.ModelProto, node: onnx.NodeProto | None, error: str
) -> tuple[Fault, str]:
    """The fault for a node that does not load, and the stack that the node remembers."""
    said = tidy(_PREAMBLE.sub("", loading.runtime_cause(error)))
    stack = _stack_of(model, node) if node else ""
    dtypes = [_TORCH_NAMES.get(name, name) for name in re.findall(r"tensor\((\w+)\)", error)]
    reason = f"in `{node.op_type}`, {said}" if node else said
    if node and (wrong := _WRONG_TYPE.search(error)):
        reason = f"ONNX's `{wrong[1]}` does not take {dtypes[0]}"
    elif node and "NOT_IMPLEMENTED" in error:
        reason, dtypes = kernels.missing_kernel(model, node), kernels.operand_dtypes(model, node)
    lacks = sizes_lacked(said) | (Lack.DTYPE if _OF_TYPES.search(error) else Lack.NOTHING)
    lacks |= Lack.UNIT_AXIS if "must be 1 instead of" in error else Lack.NOTHING
    message = f"ONNX Runtime cannot load this: {reason}"
    proof = f"`onnxruntime.InferenceSession` raises: {said}"
    cause = Cause(lacks=lacks, dtypes=frozenset(dtypes), stage="loading")
    return fault_at(bench, EXPORT_FAILURE, stack_spans(stack), message, proof, cause=cause), stack


def _unloadable(model: onnx.ModelProto) -> Iterator[tuple[onnx.NodeProto, str]]:
    """Each node that does not load, with its error. It is cut from `model` to show the next."""
    graph = model.graph
    typed = {each.name: each for each in (*graph.value_info, *graph.output)}
    for _ in range(_MOST_NODES):
        if (error := _load_error(model)) is None:
            return
        if (node := loading.node_named_in(model, error) or _first_unloadable(model)) is None:
            return
        yield node, error
        results = [typed.get(name) for name in node.output if name]
        known = [each for each in results if each and each.type.tensor_type.elem_type]
        if len(known) < len(results) or node not in graph.node:
            return
        graph.input.extend(known)
        graph.node.remove(node)


def _load_error(model: onnx.ModelProto) -> str | None:
    try:
        loading.open_session(model.SerializeToString())
    except Exception as error:  # Its errors share no other base.
        return str(error)
    return None


def _first_unloadable(model: onnx.ModelProto) -> onnx.NodeProto | None:
    """The last node of the shortest graph that does not load, for an error that names none."""

    def fails(nodes: Sequence[onnx.NodeProto]) -> bool:
        start = copy.deepcopy(model)
        del start.graph.node[len(nodes) :], start.graph.output[:]
        for last in nodes[-1:]:
            start.graph.output.add(name=next(filter(None, last.output)))
        return bool(nodes) and _load_error(start) is not None

    return first_by_bisection(list(model.graph.node), fails)


def _stack_of(model: onnx.ModelProto, node: onnx.NodeProto) -> str:
    """A node's stack, or for one that the exporter added, that of its nearest reader."""
    stacks = {name: text for n in all_nodes(model) if (text := stack_text(n)) for name in n.output}
    return stack_text(node) or stacks.get(Flow(model.graph).nearest(node.output, stacks) or "", "")


def run_refusal(bench: Bench, path: Path, error: Exception, mismatch: Mismatch) -> NodeRefusal:
    model = onnx.load(path, load_external_data=False)
    if (node := loading.node_named_in(model, str(error.__cause__ or error))) is None:
        return NodeRefusal([], [])
    message = f"this becomes a `{node.op_type}` that ONNX Runtime cannot run"
    proof = f"eager runs and ONNX Runtime raises: {tidy(loading.runtime_cause(str(error)))}"
    fault = fault_at(bench, TRANSLATION_MISMATCH, (), message, replace(mismatch, description=proof))
    return NodeRefusal([fault], [_stack_of(model, node)])
