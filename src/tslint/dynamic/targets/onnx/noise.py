"""Rewrites a copy of a graph so that it takes its random numbers as inputs."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from tslint.audit.onnx.loading import open_session
from tslint.audit.onnx.nodes import all_nodes
from tslint.dynamic.records.artifact import NoiseKind

_DRAWS = frozenset(
    {
        *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
        *("Bernoulli", "Multinomial"),
    }
)
_PREFIX = "tslint.noise"
_OLDEST_OPSET = 11
"""The first with `Range`."""


def input_name(number: int) -> str:
    return f"{_PREFIX}.{number}"


def sources(model: onnx.ModelProto) -> list[NoiseKind] | None:
    """What each random node needs, or None if one is out of reach, as in the body of a loop."""
    constants = _constants(model)
    own = [node for node in model.graph.node if _draws(node, constants)]
    if len(own) != sum(_draws(node, constants) for node in all_nodes(model)):
        return None
    if own and _opset(model) < _OLDEST_OPSET:
        return None
    return ["normal" if "Normal" in node.op_type else "uniform" for node in own]


def take_as_inputs(model: onnx.ModelProto) -> None:
    """All else about a node is kept, such as its scale or its shape, so that it is compared too."""
    constants, nodes, number = _constants(model), [], 0
    for node in list(model.graph.node):
        if not _draws(node, constants):
            nodes.append(node)
            continue
        pool = input_name(number)
        model.graph.input.append(helper.make_tensor_value_info(pool, TensorProto.DOUBLE, [None]))
        nodes += _Replacement(node, pool, _opset(model)).nodes
        number += 1
    del model.graph.node[:]
    model.graph.node.extend(nodes)


def _opset(model: onnx.ModelProto) -> int:
    return next((item.version for item in model.opset_import if item.domain in ("", "ai.onnx")), 0)


def _constants(model: onnx.ModelProto) -> Callable[[str], Any]:
    tensors = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in all_nodes(model):
        if node.op_type == "Constant" and node.attribute[0].HasField("t"):
            tensors[node.output[0]] = node.attribute[0].t
    return lambda name: numpy_helper.to_array(tensors[name]).item() if name in tensors else None


def _draws(node: onnx.NodeProto, constant: Callable[[str], Any]) -> bool:
    if node.op_type != "Dropout":
        return node.op_type in _DRAWS
    _, ratio, training = (*node.input, "", "")[:3]
    return bool(training) and constant(training) is not False and constant(ratio) != 0


@cache
def _bernoulli_test() -> str:
    """ONNX defines the operator by a formula that gives 1 with chance `1 - p`, so ask."""
    value = helper.make_tensor_value_info("p", TensorProto.FLOAT, [1])
    result = helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])
    graph = helper.make_graph([helper.make_node("Bernoulli", ["p"], ["y"])], "g", [value], [result])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 15)], ir_version=8)
    session = open_session(model.SerializeToString())
    return "Less" if session.run(None, {"p": np.ones(1, np.float32)})[0].all() else "Greater"


class _Replacement:
    """The nodes that compute in float64, from a flat input, what one random node draws."""

    def __init__(self, node: onnx.NodeProto, pool: str, opset: int) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self._node, self._pool, self._opset = node, pool, opset
        self._given = {each.name: helper.get_attribute_value(each) for each in node.attribute}
        ways = {"Dropout": self._dropout, "Bernoulli": self._coin, "Multinomial": self._category}
        value = ways.get(node.op_type, self._scaled)()
        if "dtype" in self._given or not node.input or opset < 15:
            value = self._add("Cast", value, to=self._given.get("dtype", TensorProto.FLOAT))
        else:
            value = self._add("CastLike", value, node.input[0])
        self.nodes.append(helper.make_node("Identity", [value], node.output[:1]))

    def _scaled(self) -> str:
        low = self._given.get("low", 0.0)
        start = self._given.get("mean", low)
        width = self._given.get("scale", self._given.get("high", 1.0) - low)
        return self._add("Add", self._add("Mul", self._numbers(), width), start)

    def _coin(self) -> str:
        return self._add(_bernoulli_test(), self._numbers(), self._wide(self._node.input[0]))

    def _dropout(self) -> str:
        data, ratio = self._node.input[:2]
        chance = self._add("Sub", 1.0, self._wide(ratio) if ratio else 0.5)
        kept = self._add("Less", self._numbers(), chance)
        for mask in filter(None, self._node.output[1:]):
            self.nodes.append(helper.make_node("Identity", [kept], [mask]))
        return self._add("Div", self._add("Mul", self._wide(data), self._wide(kept)), chance)

    def _category(self) -> str:
        logits, samples = self._node.input[0], self._given.get("sample_size", 1)
        self._given.setdefault("dtype", TensorProto.INT32)
        rows = self._add("Gather", self._add("Shape", logits), 0)
        numbers = self._add(
            "Reshape", self._flat(self._add("Mul", rows, samples)), [-1, samples, 1]
        )
        ends = self._add("CumSum", self._add("Softmax", self._wide(logits), axis=1), 1)
        passed = self._add("Greater", self._add("Reshape", ends, [0, 1, -1]), numbers)
        passed = self._add("Cast", passed, to=TensorProto.FLOAT)
        return self._add("ArgMax", passed, axis=2, keepdims=0)

    def _numbers(self) -> str:
        shape: Any
        count: Any
        if self._node.input:
            shape, count = (self._add(kind, self._node.input[0]) for kind in ("Shape", "Size"))
        else:
            shape = np.array(self._given["shape"], np.int64)
            count = shape.prod()
        options = {"allowzero": 1} if self._opset >= 14 else {}
        return self._add("Reshape", self._flat(count), shape, **options)

    def _flat(self, count: Any) -> str:
        """A file that draws more numbers than eager mode starts over, and differs by itself."""
        places = self._add("Mod", self._add("Range", 0, count, 1), self._add("Size", self._pool))
        return self._add("Gather", self._pool, places)

    def _wide(self, name: str) -> str:
        return self._add("Cast", name, to=TensorProto.DOUBLE)

    def _add(self, kind: str, *operands: Any, **attributes: Any) -> str:
        """An operand is a value's name, or else a constant."""
        names = [each if isinstance(each, str) else self._constant(each) for each in operands]
        output = f"{self._pool}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [output], **attributes))
        return output

    def _constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = array.astype(np.int64) if array.dtype.kind == "i" else array
        return self._add("Constant", value=numpy_helper.from_array(array))
