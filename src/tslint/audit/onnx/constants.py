"""The small whole-number constants of a graph: shapes, and the lengths of pieces."""

import onnx
from onnx import helper, numpy_helper

from tslint.audit.onnx.external_data import is_external


def whole_numbers(graph: onnx.GraphProto) -> dict[str, list[int]]:
    tensors = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.output and node.attribute:
            tensors[node.output[0]] = node.attribute[0].t
    return {
        name: numpy_helper.to_array(tensor).tolist()
        for name, tensor in tensors.items()
        if tensor.data_type == tensor.INT64 and len(tensor.dims) == 1 and not is_external(tensor)
    }


def fold_expand_shapes(graph: onnx.GraphProto) -> None:
    """Folds the `Where` by which legacy export turns -1 into 1, as inference cannot."""
    numbers = whole_numbers(graph)
    shapes = {name for node in graph.node if node.op_type == "Expand" for name in node.input[1:]}
    tests = {name for node in graph.node if node.op_type == "Equal" for name in node.output}
    for node in graph.node:
        is_shape = node.op_type == "Where" and len(node.input) == 3 and shapes & set(node.output)
        if is_shape and node.input[0] in tests and node.input[2] in numbers:
            sizes = [abs(size) for size in numbers[node.input[2]]]
            value = helper.make_tensor("", onnx.TensorProto.INT64, [len(sizes)], sizes)
            node.op_type = "Constant"
            node.ClearField("input")
            node.attribute.append(helper.make_attribute("value", value))
