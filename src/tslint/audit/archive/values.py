"""The values of TorchScript code, as far as devices go.

A value is a `GraphTensor`, a `GraphDevice`, an `ArchivedModule`, a `Definition`, a list (for any
container), a Python constant, or None where nothing is known.
"""

from dataclasses import dataclass, field, replace
from typing import Any

from tslint.audit.archive.code import usable_name
from tslint.audit.archive.flow import GraphDevice, GraphTensor, merged, tensors_in
from tslint.audit.archive.pickles import Record

DEVICE_TEST = GraphDevice("?test")
"""A plain value that depends on where a tensor is, such as `x.is_cuda`."""


@dataclass(eq=False)
class ArchivedModule:
    class_name: str
    saved: dict[str, Any] = field(default_factory=dict)
    """Its attributes as they were pickled."""
    known: dict[str, object] = field(default_factory=dict)

    def get(self, name: str) -> object:
        if name not in self.known:
            self.known[name] = from_pickle(self.saved.get(name))
        return self.known[name]


class DictLiteral(list[object]):
    """The values of a dict literal, with those of its keys that are constants."""

    keys: list[object]


def from_pickle(value: Any, depth: int = 3) -> object:
    match value:
        case Record(name="torch.device", args=(str(name),)):
            return GraphDevice(name)
        case Record(name=name, args=(Record(name=storage), _, tuple(size), *_)) if (
            "_rebuild_" in name
        ):
            return GraphTensor(
                follows=True, rank=len(size), float32=storage == "torch.FloatStorage"
            )
        case Record(name=name, state=dict(state)):
            return ArchivedModule(
                name, {usable_name(str(key)): item for key, item in state.items()}
            )
        case Record(name=name):
            return GraphTensor(follows=True) if "_rebuild_" in name else ArchivedModule(name)
        case list() | tuple() | dict() if depth:
            items = list(value.values() if isinstance(value, dict) else value)
            # Long containers are uniform, and a pickle can nest one in itself for free.
            return [from_pickle(item, depth - 1) for item in items[:16]]
        case bool() | int() | float() | str():
            return value
    return None


def as_constant(value: object) -> object:
    """A value as a constant. A traced number has no dimensions, and mixes with any device."""
    if isinstance(value, GraphTensor):
        return replace(value, follows=value.rank != 0, constant=True)
    return value


def join(left: object, right: object, depth: int = 2) -> object:
    """What is known of a value that may be either."""
    if left is right:
        return left
    if depth and isinstance(left, list) and isinstance(right, list) and len(left) == len(right):
        return [join(one, other, depth - 1) for one, other in zip(left, right, strict=True)]
    if tensors := list(tensors_in([left, right])):
        ranks = {tensor.rank for tensor in tensors}
        conv3d = next((tensor.conv3d for tensor in tensors if tensor.conv3d), None)
        return replace(merged(tensors, ranks.pop() if len(ranks) == 1 else None), conv3d=conv3d)
    if isinstance(left, GraphDevice) and isinstance(right, GraphDevice):
        return left if left == right else GraphDevice()
    return next(
        (side for side in (left, right) if isinstance(side, ArchivedModule | GraphDevice)), None
    )


def join_checked(left: object, right: object) -> object:
    """`join` after a branch on a device, where a pin that either side undoes is undone."""
    joined = join(left, right)
    if (
        isinstance(joined, GraphTensor)
        and isinstance(left, GraphTensor)
        and isinstance(right, GraphTensor)
    ):
        return replace(joined, pins=left.pins & right.pins)
    return joined


def element(container: object, index: object = None) -> object:
    """An item of a container, or of an operator's several results."""
    if isinstance(container, GraphTensor):
        return replace(container, rank=None)
    if not isinstance(container, list) or not container:
        return None
    if isinstance(container, DictLiteral):
        known = index is not None and index in container.keys
        index = container.keys.index(index) if known else None
    if type(index) is int and -len(container) <= index < len(container):
        return container[index]
    item = container[0]
    for other in container[1:]:
        item = join(item, other)
    return item
