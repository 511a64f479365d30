"""Every node and tensor of a model, in subgraphs and functions too, and where a node came from."""

from collections.abc import Iterable, Iterator

import onnx

from tslint.audit.onnx.reader import as_text, entries
from tslint.locate import ONNX_STACK_KEY, Site, printed_frames, traced_frames


def subgraphs(node: onnx.NodeProto) -> Iterator[onnx.GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def nodes_within(nodes: Iterable[onnx.NodeProto]) -> Iterator[onnx.NodeProto]:
    """The nodes, with those of their subgraphs. Protobuf's own limit bounds the recursion."""
    for node in nodes:
        yield node
        for graph in subgraphs(node):
            yield from nodes_within(graph.node)


def all_nodes(model: onnx.ModelProto) -> Iterator[onnx.NodeProto]:
    yield from nodes_within(model.graph.node)
    for function in model.functions:
        yield from nodes_within(function.node)


def all_graphs(model: onnx.ModelProto, *, in_functions: bool = True) -> Iterator[onnx.GraphProto]:
    yield model.graph
    for node in all_nodes(model) if in_functions else nodes_within(model.graph.node):
        yield from subgraphs(node)


def all_tensors(model: onnx.ModelProto) -> Iterator[onnx.TensorProto]:
    sparse: list[onnx.SparseTensorProto] = []
    for graph in all_graphs(model):
        yield from graph.initializer
        sparse += graph.sparse_initializer
    defaults = (each for function in model.functions for each in function.attribute_proto)
    for attribute in (*defaults, *(each for node in all_nodes(model) for each in node.attribute)):
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("sparse_tensor"):
            sparse.append(attribute.sparse_tensor)
        yield from attribute.tensors
        sparse += attribute.sparse_tensors
    for each in sparse:
        yield from (each.values, each.indices)


def stack_text(node: onnx.NodeProto) -> str:
    """A node's stack. Legacy export writes it to the doc string, and only if `verbose`."""
    return entries(node.metadata_props).get(ONNX_STACK_KEY) or as_text(node.doc_string)


def frames_of(node: onnx.NodeProto) -> tuple[Site, ...]:
    """The source that a node was made from, innermost first. `locate.blame` picks the line."""
    text = stack_text(node)
    return tuple(printed_frames(text) or traced_frames(text))
