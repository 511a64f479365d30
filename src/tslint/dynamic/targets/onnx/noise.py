"""Rewrites a copy of a graph so that it takes its random numbers as inputs."""

from functools import cache
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from tslint.audit.onnx.loading import open_session
from tslint.dynamic.records.artifact import NoiseKind

_DRAWS = frozenset(
    {
        *("RandomNormal", "RandomNormalLike", "RandomUniform", "RandomUniformLike"),
        *("Bernoulli", "Multinomial"),
    }
)
_OLDEST_OPSET = 11
"""The first opset with `Range`, which the replacements need."""


def input_name(number: int) -> str:
    return f"tslint.noise.{number}"


def sources(model: ir.Model) -> list[NoiseKind] | None:
    """What each random node needs, or None if one is out of reach, as in the body of a loop."""
    own = list(filter(_draws, model.graph))
    graphs = [model.graph, *(each.graph for each in model.functions.values())]
    if len(own) != sum(_draws(node) for graph in graphs for node in graph.all_nodes()):
        return None
    if own and _opset(model) < _OLDEST_OPSET:
        return None
    return ["normal" if "Normal" in node.op_type else "uniform" for node in own]


def dropouts(model: ir.Model) -> list[str]:
    """The name of the result of each dropout that is on."""
    nodes = (node for node in model.graph.all_nodes() if node.op_type == "Dropout")
    return [node.outputs[0].name or "" for node in nodes if _draws(node)]


def take_as_inputs(model: ir.Model) -> None:
    """Replaces each random node with one that reads an input, and keeps its scale and shape."""
    for number, node in enumerate(list(filter(_draws, model.graph))):
        pool = ir.val(input_name(number), ir.DataType.DOUBLE, [None])
        model.graph.inputs.append(pool)
        new = _Replacement(node, pool, _opset(model))
        ir.convenience.replace_nodes_and_values(
            model.graph,
            node,
            [node],
            new.tape.nodes,
            node.outputs,
            new.results[: len(node.outputs)],
        )


def _opset(model: ir.Model) -> int:
    return model.opset_imports.get("") or model.opset_imports.get("ai.onnx", 0)


def _constant(value: ir.Value | None) -> Any:
    tensor = ir.convenience.get_const_tensor(value) if value else None
    return None if tensor is None else tensor.numpy().item()


def _draws(node: ir.Node) -> bool:
    if node.op_type != "Dropout":
        return node.op_type in _DRAWS
    _, ratio, training = (*node.inputs, None, None)[:3]
    return bool(training) and _constant(training) is not False and _constant(ratio) != 0


@cache
def _bernoulli_test() -> str:
    """The comparison that matches the runtime's `Bernoulli`, whose formula in ONNX is reversed."""
    header = '<ir_version: 8, opset_import: ["" : 15]>'
    model = onnx.parser.parse_model(header + "g (float[1] p) => (float[1] y) { y = Bernoulli(p) }")
    (drawn,) = open_session(model.SerializeToString()).run(None, {"p": np.ones(1, np.float32)})
    return "Less" if drawn.all() else "Greater"


class _Replacement:
    """The nodes that compute in float64, from a flat input, what one random node draws."""

    def __init__(self, node: ir.Node, pool: ir.Value, opset: int) -> None:
        self.tape = ir.tape.Tape()
        self.results: list[ir.Value] = []
        self._operands, self._pool, self._opset = node.inputs, pool, opset
        self._given = {name: each.value for name, each in node.attributes.items()}
        ways = {"Dropout": self._dropout, "Bernoulli": self._coin, "Multinomial": self._category}
        value = ways.get(node.op_type, self._scaled)()
        if "dtype" in self._given or not node.inputs or opset < 15:
            value = self._add("Cast", value, to=self._given.get("dtype", ir.DataType.FLOAT))
        else:
            value = self._add("CastLike", value, node.inputs[0])
        self.results.insert(0, value)

    def _scaled(self) -> ir.Value:
        low = self._given.get("low", 0.0)
        start = self._given.get("mean", low)
        width = self._given.get("scale", self._given.get("high", 1.0) - low)
        return self._add("Add", self._add("Mul", self._numbers(), width), start)

    def _coin(self) -> ir.Value:
        return self._add(_bernoulli_test(), self._numbers(), self._wide(self._operands[0]))

    def _dropout(self) -> ir.Value:
        data, ratio = self._operands[:2]
        chance = self._add("Sub", 1.0, self._wide(ratio) if ratio else 0.5)
        self.results.append(kept := self._add("Less", self._numbers(), chance))
        return self._add("Div", self._add("Mul", self._wide(data), self._wide(kept)), chance)

    def _category(self) -> ir.Value:
        logits, samples = self._operands[0], self._given.get("sample_size", 1)
        self._given.setdefault("dtype", ir.DataType.INT32)
        count = self._add("Mul", self._add("Gather", self._add("Shape", logits), 0), samples)
        numbers = self._add("Reshape", self._flat(count), [-1, samples, 1])
        ends = self._add("CumSum", self._add("Softmax", self._wide(logits), axis=1), 1)
        passed = self._add("Greater", self._add("Reshape", ends, [0, 1, -1]), numbers)
        passed = self._add("Cast", passed, to=ir.DataType.FLOAT)
        return self._add("ArgMax", passed, axis=2, keepdims=0)

    def _numbers(self) -> ir.Value:
        shape: Any
        count: Any
        if self._operands:
            shape, count = (self._add(kind, self._operands[0]) for kind in ("Shape", "Size"))
        else:
            shape = np.array(self._given["shape"], np.int64)
            count = shape.prod()
        options = {"allowzero": 1} if self._opset >= 14 else {}
        return self._add("Reshape", self._flat(count), shape, **options)

    def _flat(self, count: Any) -> ir.Value:
        """`count` numbers from the input, which starts over if the file draws more than torch."""
        places = self._add("Mod", self._add("Range", 0, count, 1), self._add("Size", self._pool))
        return self._add("Gather", self._pool, places)

    def _wide(self, value: ir.Value | None) -> ir.Value:
        return self._add("Cast", value, to=ir.DataType.DOUBLE)

    def _add(self, kind: str, *operands: Any, **attributes: Any) -> ir.Value:
        """Adds a node. Each operand is a value of the graph, or else a constant."""
        values = [each if isinstance(each, ir.Value) else self._literal(each) for each in operands]
        result = ir.Value(name=f"{self._pool.name}.{len(self.tape.nodes)}")
        return self.tape.op(kind, values, attributes, output=result)

    def _literal(self, value: Any) -> ir.Value:
        array = np.asarray(value)
        return self._add(
            "Constant",
            value=ir.tensor(array.astype(np.int64) if array.dtype.kind == "i" else array),
        )
