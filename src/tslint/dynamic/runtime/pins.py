"""Finds the devices that a TorchScript graph is tied to.

Inputs, attributes and tensor constants follow the device that the archive is loaded on. A node that
names the GPU is a pin wherever it stands. One that names the CPU is a pin once its tensor meets
one that follows, or is returned.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import torch

from tslint import internals, locate
from tslint.core.finding import Span
from tslint.dynamic.runtime.simulation import names_gpu
from tslint.internals import Graph, Node, Value

_LIKE_FIRST = frozenset(
    {
        "aten::copy_",
        "aten::expand_as",
        "aten::view_as",
        "aten::reshape_as",
        "aten::resize_as_",
        "aten::tensor_split",
        "aten::_pack_padded_sequence",
        "aten::_pad_packed_sequence",
        "aten::ctc_loss",
        "prim::device",
    }
)
_INDEXING = frozenset(
    {"aten::index", "aten::index_put", "aten::index_put_", "aten::_index_put_impl_"}
)
_HOST_VALUES = frozenset({"prim::NumToTensor", "aten::_shape_as_tensor", "aten::scalar_tensor"})
_PACKING = frozenset({"prim::ListConstruct", "prim::TupleConstruct", "prim::DictConstruct"})
_UNPACKING = frozenset({"prim::ListUnpack", "prim::TupleUnpack"})


@dataclass(frozen=True)
class Pin:
    device: str
    """The device that the node names: `cuda` or `cpu`."""
    stack: tuple[Span, ...]
    """The user's lines that made the node, innermost first."""
    operator: str
    meets: tuple[Span, ...] | None = None
    """For a CPU pin, the stack of the operator where devices clash. None if it is only returned."""


@dataclass(frozen=True)
class _Place:
    follows: bool = False
    origins: frozenset[int] = frozenset()
    """The nodes that put the value on the CPU."""
    solid: bool = False
    """Whether a tensor with axes is on the CPU. Scalars may mix with any device."""


_NOWHERE, _FOLLOWS = _Place(), _Place(follows=True)


def graph_pins(graph: Graph) -> list[Pin]:
    walk = _Walk()
    walk.places.update(
        (value.unique(), _FOLLOWS) for value in graph.inputs() if _holds_tensor(value)
    )
    walk.block(graph)
    for value in graph.outputs():
        if (place := walk.place(value)).solid:
            for origin in place.origins:
                walk.harmful.setdefault(origin, None)
    pins = [Pin("cuda", node_stack(node), node.kind()) for node in walk.on_gpu]
    for origin, meeting in sorted(walk.harmful.items()):
        node = walk.origins[origin]
        pins.append(Pin("cpu", node_stack(node), node.kind(), meeting and node_stack(meeting)))
    return list(dict.fromkeys(pins))


def node_stack(node: Node) -> tuple[Span, ...]:
    """The user's lines that made a node, without whatever called the tracer."""
    inside = node.sourceRange().partition("): trace_module")[0].partition("): _get_trace_graph")[0]
    return locate.text_stack(inside)


class _Walk:
    def __init__(self) -> None:
        self.places: dict[int, _Place] = {}
        self.origins: list[Node] = []
        self.on_gpu: list[Node] = []
        self.harmful: dict[int, Node | None] = {}

    def place(self, value: Value) -> _Place:
        return self.places.get(value.unique(), _NOWHERE)

    def block(self, block: Any) -> None:
        for node in block.nodes():
            kind = node.kind()
            if kind == "prim::Constant":
                if _holds_tensor(node.output()) and not _is_scalar(node.output()):
                    self.places[node.output().unique()] = _FOLLOWS
            elif kind in ("prim::If", "prim::Loop"):
                self._control_flow(node)
            elif kind in _UNPACKING and (items := _packed(node.input().node())):
                for item, output in zip(items, node.outputs(), strict=False):
                    self.places[output.unique()] = self.place(item)
            elif outputs := [
                v for v in node.outputs() if _holds_tensor(v) or kind == "prim::device"
            ]:
                self._operator(node, kind, outputs)

    def _control_flow(self, node: Node) -> None:
        is_loop = node.kind() == "prim::Loop"
        results = [list(node.inputs())[2:]] if is_loop else []
        for block in node.blocks():
            for outer, inner in zip(
                results[0] if is_loop else (), list(block.inputs())[1:], strict=False
            ):
                self.places[inner.unique()] = self.place(outer)
            self.block(block)
            results.append(list(block.outputs())[is_loop:])
        for output, *values in zip(node.outputs(), *results, strict=False):
            self.places[output.unique()] = _merged(map(self.place, values))

    def _operator(self, node: Node, kind: str, outputs: list[Value]) -> None:
        place = self._named_place(node, kind) or self._inherited_place(node, kind)
        for output in outputs:
            here = place
            if not place.follows and kind not in _PACKING:
                solid = _is_solid(output, node, place)
                origins = place.origins or (self._origin(node) if solid else frozenset())
                here = _Place(False, origins, solid)
            self.places[output.unique()] = here

    def _origin(self, node: Node) -> frozenset[int]:
        self.origins.append(node)
        return frozenset({len(self.origins) - 1})

    def _named_place(self, node: Node, kind: str) -> _Place | None:
        named: Any = {"aten::cuda": "cuda", "aten::cpu": "cpu"}.get(kind)
        for value in node.inputs():
            if value.type().kind() == "DeviceObjType":
                named = _constant_device(value)
                if named is None:
                    return self.places.get(value.unique(), _FOLLOWS)
        if names_gpu(named):
            self.on_gpu.append(node)
            return _FOLLOWS
        if named is not None:
            return _Place(origins=self._origin(node))
        return _FOLLOWS if kind == "prim::GetAttr" else None

    def _inherited_place(self, node: Node, kind: str) -> _Place:
        values = [value for value in node.inputs() if _holds_tensor(value)]
        places = [self.place(value) for value in values]
        if kind in _HOST_VALUES:
            return _NOWHERE
        if not places:
            is_factory = "device" in internals.argument_names(node)
            return _Place(origins=self._origin(node)) if is_factory else _NOWHERE
        if kind == "aten::type_as" or (kind == "aten::to" and len(places) == 2):
            return places[1]
        if kind in _LIKE_FIRST or (kind in _INDEXING and places[0].follows):
            return places[0]
        if kind == "aten::repeat_interleave" and [p.follows for p in places] == [True, False]:
            self.harmful.update(dict.fromkeys(places[1].origins or self._origin(node), node))
        merged = _merged(places)
        if kind == "aten::broadcast_tensors" or kind.startswith("prim::") or not merged.follows:
            return merged
        for origin in sorted(o for place in places if place.solid for o in place.origins):
            self.harmful[origin] = self.harmful.get(origin) or node
        return _FOLLOWS


def _packed(node: Node) -> list[Value]:
    """The values whose devices the items of a list or tuple have, where the graph shows them."""
    if node.kind() == "aten::broadcast_tensors":
        node = next(node.inputs()).node()
    return list(node.inputs()) if node.kind() in _PACKING else []


def _merged(places: Iterable[_Place]) -> _Place:
    places = list(places)
    solid = [place for place in places if place.solid]
    origins = frozenset(origin for place in solid or places for origin in place.origins)
    return _Place(any(place.follows for place in places), origins, bool(solid))


def _constant_device(value: Value) -> torch.device | None:
    if value.node().kind() == "aten::device" and (name := next(value.node().inputs()).toIValue()):
        return torch.device(name)
    device: torch.device | None = value.toIValue()
    return device


def _holds_tensor(value: Value) -> bool:
    kind = value.type().kind()
    return bool(kind == "TensorType" or (kind != "ClassType" and "Tensor" in str(value.type())))


def _is_scalar(value: Value) -> bool:
    return bool(value.type().kind() == "TensorType" and value.type().dim() == 0)


def _is_solid(output: Value, node: Node, inherited: _Place) -> bool:
    """Whether a CPU value has axes. A scripted value has no rank, so its arguments decide."""
    if output.type().kind() == "TensorType" and output.type().dim() is not None:
        return bool(output.type().dim())
    kind, first = node.kind(), next(node.inputs(), None)
    if kind in _HOST_VALUES or first is None:
        return bool(kind == "aten::_shape_as_tensor")
    if kind in ("aten::tensor", "aten::as_tensor"):
        return bool(first.type().kind() == "ListType" or inherited.solid)
    if _holds_tensor(first):
        return inherited.solid or kind in ("aten::to", "aten::cpu")
    return bool(inherited.origins and first.toIValue() != [])
