"""A model without its weights, which is enough to infer shapes and to choose kernels."""

import math
from itertools import count

import onnx
from onnx import helper, inliner

from tslint.audit.onnx.external_data import byte_size, is_external
from tslint.audit.onnx.nodes import all_graphs

_MOST_ELEMENTS = 4096
"""Shapes, axes and scales are smaller than this, and their values matter."""


def without_weights(model: onnx.ModelProto) -> onnx.ModelProto:
    """The model with each weight as an input and each function inlined. Uses up `model`."""
    _hoist_weights(model)
    if model.functions:
        try:
            model = inliner.inline_local_functions(model)
        except (RuntimeError, onnx.checker.ValidationError):
            return model  # The runtime will say what is wrong with them.
        _hoist_weights(model)
    return model


def _is_weight(tensor: onnx.TensorProto) -> bool:
    return is_external(tensor) or (math.prod(tensor.dims) > _MOST_ELEMENTS and _is_whole(tensor))


def _is_whole(tensor: onnx.TensorProto) -> bool:
    """Whether its data plainly fits its shape. Any other stays, for the runtime to judge."""
    if tensor.HasField("raw_data"):
        return len(tensor.raw_data) == byte_size(tensor)
    fields = (tensor.float_data, tensor.int32_data, tensor.int64_data, tensor.double_data)
    return sum(map(len, fields)) == math.prod(tensor.dims)


def _hoist_weights(model: onnx.ModelProto) -> None:
    main = model.graph
    declared = {each.name for each in main.input}
    fresh = (name for number in count() if (name := f"weight#{number}") not in declared)

    def as_input(tensor: onnx.TensorProto, name: str) -> str:
        if name not in declared:
            main.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
        return name

    # Shape inference refuses a name that is both a dense input and a sparse weight.
    for index, sparse in reversed(list(enumerate(main.sparse_initializer))):
        if sparse.values.name in declared:
            del main.sparse_initializer[index]
    # A function cannot see the model's inputs.
    for graph in list(all_graphs(model, in_functions=False)):
        for node in graph.node:
            if node.op_type == "Constant" and any(_is_weight(each.t) for each in node.attribute):
                node.input.append(as_input(node.attribute[0].t, next(fresh)))
                node.op_type = "Identity"
                node.ClearField("attribute")
        for index, tensor in reversed(list(enumerate(graph.initializer))):
            if not _is_weight(tensor):
                continue
            if graph is main:
                as_input(tensor, tensor.name)
            else:  # Two branches may each have a weight of one name.
                source = as_input(tensor, next(fresh))
                graph.node.insert(0, helper.make_node("Identity", [source], [tensor.name]))
            del graph.initializer[index]
