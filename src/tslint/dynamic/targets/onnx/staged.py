"""Runs a file that holds stand-ins: ONNX Runtime up to each, then torch, and so on."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import onnx_ir as ir
import torch

from tslint.dynamic.records.example import Example
from tslint.dynamic.targets.onnx import runtime, stand_ins


@dataclass
class _Stage:
    """The nodes between two stand-ins, and the second of those."""

    gives: list[str]
    """The values that these nodes make for later ones, and the weights among the operands."""
    call: stand_ins.StandIn
    operands: list[str]
    results: list[str]
    session: Any = None


@dataclass(eq=False)
class StagedArtifact(runtime.OnnxArtifact):
    """The file is rewritten to take each stand-in's results as inputs, which the stages supply."""

    _stages: list[_Stage] = field(default_factory=list, init=False)
    _model: Any = field(default=None, init=False)

    def _read(self) -> Any:
        if self._model is None:
            self._model = ir.load(self.path)
            self._stages = list(_cut_out_stand_ins(self._model.graph))
            ir.save(self._model, self.path)
        return super()._read()

    def _feed(self, given: Example) -> dict[str, Any]:
        arrays = (tensor.numpy(force=True) for tensor in given.args)
        values = dict(zip(runtime.input_names(given.args), arrays, strict=True))
        for stage in self._stages:
            if stage.gives:
                stage.session = stage.session or self._session(stage, values)
                feed = {each.name: values[each.name] for each in stage.session.get_inputs()}
                values.update(zip(stage.gives, stage.session.run(stage.gives, feed), strict=True))
            results = stage.call([torch.tensor(values[name]) for name in stage.operands])
            arrays = (each.contiguous().numpy(force=True) for each in results)
            values.update(zip(stage.results, arrays, strict=False))
        return {item.name: values[item.name] for item in self.loaded.get_inputs()}

    def _session(self, stage: _Stage, known: dict[str, Any]) -> Any:
        """A stage's session. It is made on first use, as only a run shows each value's type."""
        whole = self._model
        named = ir.convenience.create_value_mapping(whole.graph)
        given = [name for name in known if name in named and not named[name].is_initializer()]
        graph = ir.convenience.extract(whole.graph, given, stage.gives)
        for value in graph.inputs:
            value.type, value.shape = _type_of(known[value.name or ""]), None
        model = ir.Model(graph, ir_version=whole.ir_version, functions=whole.functions.values())
        return runtime.session_for(self.path, model)


def _type_of(value: Any) -> ir.TypeProtocol:
    if isinstance(value, list):
        return ir.SequenceType(_type_of(value[0]))
    return ir.TensorType(ir.DataType.from_numpy(value.dtype))


def _cut_out_stand_ins(graph: ir.Graph) -> Iterator[_Stage]:
    """Removes each stand-in from the graph, and makes its results inputs."""
    nodes: dict[ir.Node, None] = {}
    for node in list(graph):
        if node.domain != stand_ins.DOMAIN:
            nodes[node] = None
            continue
        made = (value for each in nodes for value in each.outputs)
        gives = [value for value in made if any(user not in nodes for user in value.consumers())]
        gives += (value for value in node.inputs if value and value.is_initializer())
        call = stand_ins.numbered(node.attributes["number"].as_int())
        yield _Stage(_names(dict.fromkeys(gives)), call, _names(node.inputs), _names(node.outputs))
        for old, dtype in zip(node.outputs, call.dtypes, strict=False):
            kind = old.type or _type_of(torch.empty(0, dtype=dtype).numpy())
            graph.inputs.append(new := ir.Value(name=old.name, type=kind, shape=old.shape))
            old.replace_all_uses_with(new, replace_graph_outputs=True)
        graph.remove(node, safe=True)
        nodes.clear()


def _names(values: Iterable[Any]) -> list[str]:
    return [value.name for value in values]
