"""Where each tensor would be, if the simulated GPU were a real one."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, Literal

from torch import Tensor

from tslint import internals
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.runtime.labels import Labels

Place = Literal["gpu", "host", "unknown"]
"""An unknown tensor answers as one on the GPU does, since inputs are such, but proves no clash."""

_FOLLOW_FIRST = frozenset(
    {"expand_as", "view_as", "reshape_as", "resize_as_", "tensor_split", "__getitem__"}
)
_EACH_ITS_OWN = frozenset({"broadcast_tensors", "atleast_1d", "atleast_2d", "atleast_3d"})
_LAST_ON_HOST = frozenset({"_pack_padded_sequence", "_pad_packed_sequence"})
_SIZES = frozenset({"size", "shape", "numel", "nelement", "_shape_as_tensor"})
"""The tracer gives these as tensors."""
_places: Labels[Place] = Labels()


def place_of(tensor: Tensor) -> Place:
    return _places.get(tensor) or _places.get(_memory(tensor)) or "unknown"


def put(tensors: Iterable[Tensor], place: Place) -> None:
    for tensor in tensors:
        _places.set(tensor, place)
        put_memory(_memory(tensor), place)


def put_memory(storage: Any, place: Place) -> None:
    _places.set(storage, place)


def _memory(tensor: Tensor) -> Any:
    """What a tensor shares with a `Parameter` or a `Variable` of it, which no mode sees made."""
    with suppress(RuntimeError, NotImplementedError, ValueError), internals.without_modes():
        return tensor.untyped_storage()
    return tensor


@contextmanager
def left_on_host(held: Iterable[Tensor]) -> Iterator[None]:
    """Takes those of a model's tensors that nothing has moved to be on the host."""
    unmoved = [tensor for tensor in held if place_of(tensor) == "unknown"]
    put(unmoved, "host")
    try:
        yield
    finally:
        put(unmoved, "unknown")


def common(places: Sequence[Place]) -> Place:
    """Where an operator leaves its result. With no operand it is a factory."""
    return "gpu" if "gpu" in places else "unknown" if "unknown" in places else "host"


def follow(name: str, given: Sequence[Any], result: object) -> None:
    """Places the results of a call that names no device."""
    if name == "data=":
        put(given[:1], place_of(given[1]))
    if not isinstance(result, Tensor | tuple | list) or not (made := operands((result,))):
        return
    tensors = operands(given[:1] if name in _FOLLOW_FIRST else given)
    places = [place_of(tensor) for tensor in tensors]
    if name in _EACH_ITS_OWN:
        for tensor, own in zip(made, places, strict=False):
            put([tensor], own)
        return
    if name in _LAST_ON_HOST:
        put([made.pop()], "host")
    new = [tensor for tensor in made if not any(tensor is each for each in tensors)]
    put(new, "host" if name in _SIZES else common(places))
