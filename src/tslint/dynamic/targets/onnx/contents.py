"""What an ONNX file holds, read without its runtime. Importing this needs the onnx package."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import onnx
import torch

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.onnx.external_data import data_files
from tslint.audit.onnx.nodes import all_nodes, all_tensors
from tslint.audit.onnx.reader import dtype_name, read_model
from tslint.dynamic.records.artifact import Interface

_QUANTISED = re.compile(r"[qQ]uantize|Integer|^Q[A-Z]|NBits")


def interface(path: Path) -> Interface:
    """Raises `UnreadableArchiveError` for a file that no runtime may be given."""
    model = read_model(path)
    for data in data_files(model):
        if data.fault:
            cause = f"needs the external data `{data.location}`, which {data.fault}"
            raise UnreadableArchiveError(cause, data.cure)
    graph = model.proto.graph
    # Only the legacy exporter names a node after its module's path, or a graph `torch_jit`.
    is_traced = graph.name.startswith(("torch_jit", "torch-jit")) or any(
        node.name.startswith("/") for node in graph.node
    )
    opset = next((each.version for each in model.proto.opset_import if not each.domain), None)
    options = {"dynamo": not is_traced, "opset_version": opset}
    return Interface(model.inputs, model.outputs, options=options)


def companions(path: Path) -> Iterator[Path]:
    return (path.parent / data.location for data in data_files(read_model(path)) if not data.fault)


def weights(path: Path) -> Iterator[torch.Tensor]:
    for tensor in all_tensors(read_model(path).proto):
        copy = onnx.TensorProto()  # External data is read into it, and so is freed with it.
        copy.CopyFrom(tensor)
        with suppress(TypeError, ValueError, onnx.checker.ValidationError):
            yield torch.tensor(onnx.numpy_helper.to_array(copy, str(path.parent)))


def number_types(path: Path) -> Iterator[str]:
    proto = read_model(path).proto
    types = (dtype_name(tensor.data_type) for tensor in all_tensors(proto) if tensor.dims)
    yield from (name for name in types if "float" in name)
    if any(_QUANTISED.search(node.op_type) for node in all_nodes(proto)):
        yield "int8"
