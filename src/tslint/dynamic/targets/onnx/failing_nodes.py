"""From an error of ONNX Runtime's to the nodes behind it, and from those to the user's lines."""

import re
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import onnx

from tslint.audit.onnx import loading
from tslint.audit.onnx.flow import Flow
from tslint.audit.onnx.nodes import all_nodes, stack_text
from tslint.audit.onnx.skeleton import without_weights
from tslint.catalogue.export import EXPORT_FAILURE, TRANSLATION_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.targets.program.errors import NodeRefusal
from tslint.dynamic.targets.program.messages import tidy
from tslint.dynamic.targets.program.sources import stack_spans

_MOST_NODES = 40
_WRONG_TYPE = re.compile(r"Type 'tensor\((\w+)\)' of input parameter .*? of operator \((\w+)\)")
_OF_TYPES = re.compile(r"Type Error|NOT_IMPLEMENTED|unsupported type")
_PREAMBLE = re.compile(r"This is an invalid model\.|Node \(.*?\) Op \(\w+\)|\[\w+Error\]")
_TORCH_NAMES = {"double": "float64", "float": "float32"}


def load_refusal(bench: Bench, path: Path, error: Exception) -> NodeRefusal:
    model = without_weights(onnx.load(path, load_external_data=False))
    faults, nodes = [], []
    found: list[tuple[onnx.NodeProto | None, str, str]] = [*_unloadable(model)]
    for node, text, reason in found or [(None, str(error), "")]:
        said = tidy(_PREAMBLE.sub("", loading.gist(text)))
        nodes.append(stack := _stack_of(model, node) if node else "")
        message = f"ONNX Runtime cannot load this: {reason or said}"
        proof = f"`onnxruntime.InferenceSession` raises: {said}"
        fault = fault_at(bench, EXPORT_FAILURE, stack_spans(stack), message, proof)
        faults.append(replace(fault, blames_dtype=bool(_OF_TYPES.search(text))))
    return NodeRefusal(faults, nodes)


def _unloadable(model: onnx.ModelProto) -> Iterator[tuple[onnx.NodeProto, str, str]]:
    """The runtime stops at one node. With its results as inputs, it shows the next."""
    with suppress(onnx.shape_inference.InferenceError):
        model = onnx.shape_inference.infer_shapes(model)
    graph = model.graph
    typed = {each.name: each for each in (*graph.value_info, *graph.output)}
    for _ in range(_MOST_NODES):
        if (error := _load_error(model)) is None:
            return
        if (node := loading.node_named_in(model, error) or _first_unloadable(model)) is None:
            return
        yield node, error, _reason(model, node, error)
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
    """For an error that names no node: the last one of the shortest graph that does not load."""

    def fails(last: int) -> bool:
        start = onnx.ModelProto()
        start.CopyFrom(model)
        del start.graph.node[last + 1 :], start.graph.output[:]
        start.graph.output.add(name=next(filter(None, start.graph.node[last].output)))
        return _load_error(start) is not None

    nodes = model.graph.node
    index = bisect_left(range(len(nodes)), True, key=fails)
    return nodes[index] if index < len(nodes) else None


def _reason(model: onnx.ModelProto, node: onnx.NodeProto, error: str) -> str:
    if wrong := _WRONG_TYPE.search(error):
        return f"ONNX's `{wrong[2]}` does not take {_TORCH_NAMES.get(wrong[1], wrong[1])}"
    if "NOT_IMPLEMENTED" in error:
        return loading.missing_kernel(model, node)
    return f"in `{node.op_type}`, {tidy(_PREAMBLE.sub('', loading.gist(error)))}"


def _stack_of(model: onnx.ModelProto, node: onnx.NodeProto) -> str:
    """A node that the exporter added goes with the nearest one that reads it."""
    stacks = {name: text for n in all_nodes(model) if (text := stack_text(n)) for name in n.output}
    return stack_text(node) or stacks.get(Flow(model.graph).nearest(node.output, stacks) or "", "")


def run_refusal(bench: Bench, path: Path, error: Exception, mismatch: Mismatch) -> NodeRefusal:
    model = onnx.load(path, load_external_data=False)
    if (node := loading.node_named_in(model, str(error.__cause__ or error))) is None:
        return NodeRefusal([], [])
    message = f"this becomes a `{node.op_type}` that ONNX Runtime cannot run"
    proof = f"eager runs and ONNX Runtime raises: {tidy(loading.gist(str(error)))}"
    fault = fault_at(bench, TRANSLATION_MISMATCH, (), message, replace(mismatch, description=proof))
    return NodeRefusal([fault], [_stack_of(model, node)])
