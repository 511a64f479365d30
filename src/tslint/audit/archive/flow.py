"""Which device each tensor is on once a model is loaded somewhere else.

Inputs, weights and constants follow the device that the model is loaded onto. An operator with
a constant device starts a pin. A pin to the CPU does harm when it meets a tensor that follows,
or reaches an output. A pin to any other device always does: that device must exist.
"""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Generic, TypeVar, cast

from tslint.audit.archive import operators
from tslint.audit.archive.contents import NodeOrigin, PinnedDevice

_Site = TypeVar("_Site", bound=Hashable)
"""Whatever a reader needs in order to find an operator's origin later."""


@dataclass(frozen=True)
class GraphPin:
    operator: str
    device: str | None
    creates: bool
    site: Hashable


@dataclass(frozen=True)
class GraphTensor:
    """A tensor's device. With no `follows` and no pins, it is a host's size, or unknown."""

    follows: bool = False
    pins: frozenset[GraphPin] = frozenset()
    rank: int | None = None
    constant: bool = False
    float32: bool = False
    conv3d: Hashable | None = None
    """The site of the float32 Conv3d that it comes from, if fusion could still reach that."""


@dataclass(frozen=True)
class GraphDevice:
    name: str | None = None
    of: GraphTensor | None = None
    """The tensor that it was read from at run time."""


def tensors_in(value: object) -> Iterator[GraphTensor]:
    pending, seen = [value], set()
    while pending:
        item = pending.pop()
        if isinstance(item, GraphTensor):
            yield item
        elif isinstance(item, list) and id(item) not in seen:
            seen.add(id(item))
            pending.extend(reversed(item))


def merged(tensors: Sequence[GraphTensor], rank: int | None = None) -> GraphTensor:
    pins = frozenset[GraphPin]().union(*(tensor.pins for tensor in tensors))
    return GraphTensor(any(tensor.follows for tensor in tensors), pins, rank)


class Flow(Generic[_Site]):
    """Applies operators to tensors, lists and plain values, and keeps the pins that do harm."""

    def __init__(self) -> None:
        self._harms: dict[GraphPin, tuple[str, _Site | None]] = {}
        self.conv3d_relus: dict[Hashable, None] = {}
        self.device_checked = False
        """True within a branch on a device, whose author has thought about where it runs."""

    def apply(
        self, name: str, args: Sequence[object], kwargs: Mapping[str, object], site: _Site
    ) -> object:
        operands = [*args, *kwargs.values()]
        tensors = list(tensors_in(operands))
        rank = operators.result_rank(name, args, [tensor.rank for tensor in tensors])
        if placed := self._place(name, operands, tensors, site):
            return replace(placed, rank=rank)
        if not tensors or operators.is_query(name):
            return None
        if name in operators.ON_HOST:
            return GraphTensor()
        if name in operators.TAKES_OTHERS_DEVICE and len(tensors) == 2:
            return merged(tensors[1:], rank)
        result = self._mix(name, list(tensors_in(operators.sharing_a_device(name, operands))), site)
        if name in operators.SECOND_RESULT_ON_HOST:
            return [result, GraphTensor()]
        return replace(result, rank=rank, conv3d=self._conv3d(name, args, tensors, site))

    def leave(self, outputs: object) -> None:
        for tensor in tensors_in(outputs):
            self._harm(tensor, "an output stays there wherever the model is loaded", None)

    def pinned_devices(self, origin: Callable[[_Site], NodeOrigin]) -> Iterator[PinnedDevice]:
        """The pins that do harm, each with the source that `origin` finds for its site."""
        for pin, (harm, site) in self._harms.items():
            made_at, harmed_at = origin(cast(_Site, pin.site)), origin(site) if site else None
            yield PinnedDevice(pin.operator, pin.device, pin.creates, made_at, harm, harmed_at)

    def _place(
        self, name: str, operands: Sequence[object], tensors: Sequence[GraphTensor], site: _Site
    ) -> GraphTensor | None:
        """The result of an operator that says where it goes."""
        if name in ("cpu", "cuda"):
            device = GraphDevice(name)
        elif named := [value for value in operands if isinstance(value, GraphDevice)]:
            if not operators.places_result(name):
                return None
            device = named[0]
        elif name in operators.FACTORIES and not (name == "as_tensor" and tensors):
            return GraphTensor(pins=frozenset([GraphPin(name, None, True, site)]))
        else:
            return None
        if device.name is None or self.device_checked:
            return merged([device.of] if device.of else [])
        literal = name == "to" and bool(tensors) and tensors[0].constant
        pin = GraphPin(name, device.name, literal or name not in operators.MOVES, site)
        if device.name in ("cpu", "cpu:0"):
            return GraphTensor(pins=frozenset([pin]))
        self._harms.setdefault(pin, ("the model cannot run without that very device", None))
        return GraphTensor()

    def _mix(self, name: str, tensors: Sequence[GraphTensor], site: _Site) -> GraphTensor:
        following = [tensor for tensor in tensors if tensor.follows]
        if not following or all(tensor is tensors[0] for tensor in tensors):
            return merged(tensors)
        for tensor in tensors:
            if tensor.pins and any(other is not tensor for other in following):
                self._harm(tensor, f"`{name}` fails once the model is on another device", site)
        return GraphTensor(follows=True)

    def _harm(self, tensor: GraphTensor, harm: str, site: _Site | None) -> None:
        # A CPU tensor with no dimensions mixes with any device.
        if tensor.rank != 0 and not self.device_checked:
            for pin in tensor.pins:
                self._harms.setdefault(pin, (harm, site))

    def _conv3d(
        self, name: str, args: Sequence[object], tensors: Sequence[GraphTensor], site: _Site
    ) -> Hashable | None:
        source = next((tensor.conv3d for tensor in tensors if tensor.conv3d), None)
        if name in operators.CONVOLUTIONS and len(tensors) > 1:
            transposed = any(flag is True for flag in args[6:7])
            fusable = tensors[1].rank == 5 and tensors[1].float32 and not transposed
            source = site if fusable else None
        if source and name in operators.FUSED_RELUS:
            self.conv3d_relus[source] = None
            return None
        return source if name in operators.CONVOLUTIONS or name in operators.FOLDED else None
