"""Runs a file that holds stand-ins: ONNX Runtime up to each, then torch, and so on."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import onnx
import torch
from onnx import helper

from tslint.audit.onnx.nodes import nodes_within
from tslint.dynamic.records.example import Example
from tslint.dynamic.targets.onnx import runtime, stand_ins


@dataclass
class _Stage:
    """The nodes between two stand-ins, and the second of those."""

    nodes: list[onnx.NodeProto]
    stand_in: onnx.NodeProto
    needs: list[str]
    gives: list[str]
    session: Any = None


@dataclass(eq=False)
class StagedArtifact(runtime.OnnxArtifact):
    """The file is rewritten to take each stand-in's results as inputs, which the stages supply."""

    _stages: list[_Stage] = field(default_factory=list, init=False)
    _model: Any = field(default=None, init=False)

    def _read(self) -> Any:
        if self._model is None:
            self._model = model = onnx.load(self.path, load_external_data=False)
            self._stages = list(_stages(model.graph))
            self.path.write_bytes(_without_stand_ins(model).SerializeToString())
        return super()._read()

    def _feed(self, given: Example) -> dict[str, Any]:
        arrays = (tensor.numpy(force=True) for tensor in given.args)
        values = dict(zip(runtime.input_names(given.args), arrays, strict=True))
        for stage in self._stages:
            if stage.gives:
                feed = {name: values[name] for name in stage.needs if name in values}
                stage.session = stage.session or self._session(stage, feed)
                values.update(zip(stage.gives, stage.session.run(stage.gives, feed), strict=True))
            operands = [torch.tensor(values[name]) for name in stage.stand_in.input]
            results = _call(stage.stand_in)(operands)
            arrays = (each.contiguous().numpy(force=True) for each in results)
            values.update(zip(stage.stand_in.output, arrays, strict=False))
        return {item.name: values[item.name] for item in self.loaded.get_inputs()}

    def _session(self, stage: _Stage, feed: dict[str, Any]) -> Any:
        """Made on first use, since only a run shows the type of every value."""
        graph = helper.make_graph(
            stage.nodes,
            "stage",
            [_typed(name, value) for name, value in feed.items()],
            [onnx.ValueInfoProto(name=name) for name in stage.gives],
            [each for each in self._model.graph.initializer if each.name in stage.needs],
        )
        whole = self._model
        model = helper.make_model(
            graph,
            ir_version=whole.ir_version,
            opset_imports=whole.opset_import,
            functions=whole.functions,
        )
        return runtime.session_for(self.path, model.SerializeToString())


def _call(node: onnx.NodeProto) -> stand_ins.StandIn:
    return stand_ins.numbered(node.attribute[0].i)


def _typed(name: str, value: Any) -> onnx.ValueInfoProto:
    if isinstance(value, list):
        kind = helper.np_dtype_to_tensor_dtype(value[0].dtype)
        return helper.make_tensor_sequence_value_info(name, kind, None)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(value.dtype), None)


def _reads(nodes: Sequence[onnx.NodeProto]) -> set[str]:
    return {name for node in nodes_within(nodes) for name in node.input}


def _stages(graph: onnx.GraphProto) -> Iterator[_Stage]:
    nodes, start = list(graph.node), 0
    weights = {each.name for each in graph.initializer}
    for index, node in enumerate(nodes):
        if node.domain != stand_ins.DOMAIN:
            continue
        own, start = nodes[start:index], index + 1
        made = {name for each in own for name in each.output if name}
        constants = weights.intersection(node.input)
        needs, gives = _reads(own) - made | constants, made & _reads(nodes[index:]) | constants
        yield _Stage(own, node, sorted(needs), sorted(gives))


def _without_stand_ins(model: onnx.ModelProto) -> onnx.ModelProto:
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    graph = copy.graph
    known = {each.name: each for each in (*graph.value_info, *graph.output)}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.domain != stand_ins.DOMAIN:
            continue
        for name, dtype in zip(node.output, _call(node).dtypes, strict=False):
            typed = _typed(name, torch.empty(0, dtype=dtype).numpy())
            graph.input.append(known.get(name, typed))
        del graph.node[index]
    return copy
