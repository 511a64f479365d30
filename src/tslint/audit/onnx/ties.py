"""Constants in a graph that hold a symbolic axis of an input to one size."""

import math
from collections import ChainMap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import onnx

from tslint.audit.onnx.constants import fold_expand_shapes, whole_numbers
from tslint.audit.onnx.nodes import all_graphs, subgraphs
from tslint.audit.onnx.reader import port_of
from tslint.audit.ports import AxisSize, Port

_BROADCASTING = frozenset(
    """Add And Div Equal Expand Greater GreaterOrEqual Less LessOrEqual Max Mean Min Mod Mul Or Pow
    Sub Sum Where Xor""".split()
)
_WINDOWED = frozenset("AveragePool Conv ConvTranspose LpPool MaxPool".split())
_Shape = tuple[AxisSize, ...]


@dataclass(frozen=True)
class Tie:
    node: onnx.NodeProto
    symbol: str
    how: str
    """Continues a sentence that starts with the operator."""
    size: int | None = None
    """The size that the axis must have, where the constant is that very size."""
    may_be_meant: bool = False
    conditions: tuple[str, ...] = ()
    """The values that decide whether the node runs."""


def find_ties(skeleton: onnx.ModelProto, inputs: Sequence[Port]) -> list[Tie]:
    """The graph's ties, in its order. Raises what shape inference raises."""
    if not any(isinstance(axis, str) for port in inputs for axis in port.axes or ()):
        return []
    bare = onnx.ModelProto()
    bare.CopyFrom(skeleton)
    # Recorded shapes are often those of the example, even where the graph takes any other.
    for graph in all_graphs(bare):
        graph.ClearField("value_info")
        fold_expand_shapes(graph)
        for output in graph.output:
            if output.type.HasField("tensor_type"):
                output.type.tensor_type.ClearField("shape")
    inferred = onnx.shape_inference.infer_shapes(bare, data_prop=True)
    return list(_Walk(inputs).ties_in(inferred.graph, ChainMap(), ()))


class _Walk:
    def __init__(self, inputs: Sequence[Port]) -> None:
        named = (axis for port in inputs for axis in port.axes or () if isinstance(axis, str))
        self._follows: dict[AxisSize, str] = {axis: axis for axis in named}
        """For each inferred symbol that is sure to grow with an input's, that one."""
        self._constants: dict[str, list[int]] = {}
        self._leading = {port.axes[0] for port in inputs if port.axes}

    def ties_in(
        self, graph: onnx.GraphProto, outer: ChainMap[str, _Shape], conditions: tuple[str, ...]
    ) -> Iterator[Tie]:
        shapes = outer.new_child({tensor.name: tuple(tensor.dims) for tensor in graph.initializer})
        for value in (*graph.input, *graph.value_info, *graph.output):
            if (axes := port_of(value).axes) is not None:
                shapes[value.name] = axes
        self._constants |= whole_numbers(graph)
        for node in graph.node:
            deciding = (*conditions, *node.input[:1]) if node.op_type == "If" else conditions
            for body in subgraphs(node):
                yield from self.ties_in(body, shapes, deciding)
            given, made = list(map(shapes.get, node.input)), shapes.get(next(iter(node.output), ""))
            if node.domain or not given or given[0] is None or made is None:
                continue
            operands = [shape for shape in given if shape is not None]
            self._follow(node, operands, made)
            if tie := self._tie(node, operands, made):
                yield replace(tie, conditions=conditions)

    def _follow(self, node: onnx.NodeProto, given: list[_Shape], result: _Shape) -> None:
        """Follows an axis through a node for which inference makes up a new symbol."""
        if node.op_type in _WINDOWED:
            given = given[:1]
        elif node.op_type == "Flatten" and len(result) == 2:
            axis = _axis_of(node, 1)
            parts = given[0][:axis], given[0][axis:]
            given = [tuple(next(filter(self._follows.get, part), None) for part in parts)]
        elif node.op_type != "Concat":
            return
        for axis, *sources in zip(result, *given, strict=False):
            open_axes = [source for source in sources if not isinstance(source, int)]
            if isinstance(axis, str) and len(open_axes) == 1 and open_axes[0] in self._follows:
                self._follows.setdefault(axis, self._follows[open_axes[0]])

    def _tie(self, node: onnx.NodeProto, given: list[_Shape], result: _Shape) -> Tie | None:
        operator, source = node.op_type, given[0]
        if operator == "Reshape":
            return self._reshape(node, source, result)
        if operator == "Split" and source:
            axis = source[_axis_of(node, 0) % len(source)]
            listed = [size for each in node.attribute if each.name == "split" for size in each.ints]
            pieces = listed or self._constants.get(node.input[-1])
            if axis in self._follows and pieces:
                how = f"cuts it into pieces that add up to {sum(pieces)}"
                return self._at(node, axis, sum(pieces), how)
        if operator not in _BROADCASTING and operator not in ("Concat", "Resize"):
            return None
        for operand in given[:1] if operator in ("Expand", "Resize") else given:
            aligned = zip(operand, result[-len(operand) :], strict=False)
            for index, (axis, size) in enumerate(aligned):
                if axis not in self._follows or not isinstance(size, int):
                    continue
                if operator == "Resize":
                    how = f"gives it the constant size {size}"
                    return Tie(node, self._follows[axis], how, may_be_meant=index > 0)
                return self._at(
                    node, axis, size, f"meets it with a tensor of the fixed size {size}"
                )
        return None

    def _reshape(self, node: onnx.NodeProto, source: _Shape, result: _Shape) -> Tie | None:
        varying = [axis for axis in source if axis in self._follows]
        before, after = _numbers(source), _numbers(result)
        if not varying or not result or 0 in (*before, *after):
            return None
        is_only = len(before) == len(source) - 1
        if len(after) == len(result):
            size = math.prod(after) // math.prod(before) if is_only else None
            return self._at(node, varying[0], size, f"has the constant shape {after}")
        rows = result[0]
        if source[0] not in self._leading or source[0] not in varying or not isinstance(rows, int):
            return None
        if math.prod(before) == math.prod(after) and (is_only or rows == 1):
            return None  # The axis only moves.
        tie = self._at(node, source[0], rows, f"puts the constant {rows} in its place")
        return replace(tie, may_be_meant=rows == 1)

    def _at(self, node: onnx.NodeProto, axis: AxisSize, size: int | None, how: str) -> Tie:
        symbol = self._follows[axis]
        return Tie(node, symbol, how, size if symbol == axis else None)


def _axis_of(node: onnx.NodeProto, default: int) -> int:
    return next((int(each.i) for each in node.attribute if each.name == "axis"), default)


def _numbers(axes: Sequence[AxisSize]) -> list[int]:
    return [axis for axis in axes if isinstance(axis, int)]
