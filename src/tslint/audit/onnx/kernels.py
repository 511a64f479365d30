"""Why ONNX Runtime has no kernel for a node. It is asked, as its table of kernels overstates."""

from collections.abc import Callable, Container, Iterator, Sequence
from copy import deepcopy

import onnx
from onnx import TensorProto, defs, helper

from tslint.audit.onnx.nodes import all_graphs
from tslint.audit.onnx.reader import as_text, port_of
from tslint.audit.quoting import quoted

Loads = Callable[[onnx.ModelProto], bool]
_Types = dict[str, onnx.TypeProto]

_OTHER_PROVIDER = "if another execution provider serves it, ignore this rule"
_NOT_CAST = (TensorProto.INT64, TensorProto.BOOL, TensorProto.STRING)
"""Mostly indices, sizes and conditions, which an operator takes beside its data."""


def missing_kernel(model: onnx.ModelProto, node: onnx.NodeProto) -> str:
    dtypes = " and ".join(operand_dtypes(model, node))
    return f"it has no CPU kernel for {quoted(node.op_type)}" + f" on {dtypes}" * bool(dtypes)


def operand_dtypes(model: onnx.ModelProto, node: onnx.NodeProto) -> list[str]:
    types = _operand_types(_types_in(model), node).values()
    return sorted({port_of(onnx.ValueInfoProto(type=each)).dtype for each in types})


def first_without_kernel(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], loads: Loads
) -> onnx.NodeProto | None:
    """Tells apart nodes of one operator that have no names."""
    types = _types_in(model)
    for node in nodes:
        if not loads(_alone(node, _operand_types(types, node), _opset_of(model, node.domain))):
            return node
    return None


def cause_and_cure(model: onnx.ModelProto, node: onnx.NodeProto, loads: Loads) -> tuple[str, str]:
    """Loads the node alone in other opsets and in float32, and advises what the runtime takes."""
    own, opset = _operand_types(_types_in(model), node), _opset_of(model, node.domain)
    as_floats, all_floats = _in_float32(own, _NOT_CAST), _in_float32(own, ())
    lacking = missing_kernel(model, node)

    def other_opset(types: _Types) -> int | None:
        return next((n for n in _other_opsets(node, opset) if loads(_alone(node, types, n))), None)

    if other := other_opset(own):
        cure = f"export with opset {other}, or convert the file with `onnx.version_converter`"
        return f"{lacking} in opset {opset}", f"{cure}; {_OTHER_PROVIDER}"
    if any(each != own and loads(_alone(node, each, opset)) for each in (as_floats, all_floats)):
        return lacking, f"compute this in float32; {_OTHER_PROVIDER}"
    if as_floats != own and (other := other_opset(as_floats)):
        cure = f"compute this in float32, and export with opset {other}"
        return f"{lacking} in opset {opset}", f"{cure}; {_OTHER_PROVIDER}"
    return lacking, f"compute the same from other operators; {_OTHER_PROVIDER}"


def _types_in(model: onnx.ModelProto) -> _Types:
    types: _Types = {}
    for graph in all_graphs(onnx.shape_inference.infer_shapes(model)):
        types |= {each.name: each.type for each in (*graph.input, *graph.value_info, *graph.output)}
        for each in graph.initializer:
            types[each.name] = helper.make_tensor_type_proto(each.data_type, each.dims)
    return types


def _operand_types(types: _Types, node: onnx.NodeProto) -> _Types:
    return {name: types[name] for name in node.input if name in types}


def _in_float32(types: _Types, kept: Container[int]) -> _Types:
    cast = deepcopy(types)
    for each in cast.values():
        if each.HasField("tensor_type") and each.tensor_type.elem_type not in kept:
            each.tensor_type.elem_type = TensorProto.FLOAT
    return cast


def _opset_of(model: onnx.ModelProto, domain: str) -> int:
    names = {domain} if domain not in ("", "ai.onnx") else {"", "ai.onnx"}
    return next((each.version for each in model.opset_import if each.domain in names), 1)


def _other_opsets(node: onnx.NodeProto, opset: int) -> Iterator[int]:
    """The nearest opset for each other version of a standard operator: newer ones, then older."""
    if node.domain not in ("", "ai.onnx"):
        return
    starts = sorted(
        each.since_version
        for each in defs.get_all_schemas_with_history()
        if (each.name, each.domain) == (node.op_type, "")
    )
    yield from (start for start in starts if start > opset)
    yield from (start - 1 for start in reversed(starts[1:]) if start <= opset)


def _alone(node: onnx.NodeProto, types: _Types, opset: int) -> onnx.ModelProto:
    """A model of this node, without the attributes that its operator lacks in this opset."""
    is_standard = node.domain in ("", "ai.onnx")
    domain = "" if is_standard else as_text(node.domain)
    model = onnx.ModelProto(ir_version=10, opset_import=[helper.make_opsetid(domain, opset)])
    model.graph.input.extend(onnx.ValueInfoProto(name=n, type=each) for n, each in types.items())
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in node.output if name)
    model.graph.node.append(node)
    if is_standard and defs.has(node.op_type, opset):
        known = defs.get_schema(node.op_type, opset).attributes
        del model.graph.node[0].attribute[:]
        model.graph.node[0].attribute.extend(each for each in node.attribute if each.name in known)
    return model
