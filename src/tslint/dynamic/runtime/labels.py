"""Notes attached to live tensors."""

import weakref
from typing import Any, Generic, TypeVar

from torch import Tensor

Label = TypeVar("Label")


class Labels(Generic[Label]):
    """A weak map from tensors to labels, keyed by identity. It leaves the tensors untouched."""

    def __init__(self) -> None:
        self._entries: dict[int, tuple[weakref.ref[Tensor], Label]] = {}

    def get(self, tensor: object) -> Label | None:
        entry = self._entries.get(id(tensor))
        return entry[1] if entry is not None and entry[0]() is tensor else None

    def set(self, tensor: Tensor, label: Label) -> None:
        entries, key = self._entries, id(tensor)
        entries[key] = weakref.ref(tensor, lambda _: entries.pop(key, None)), label

    def discard(self, tensor: Tensor) -> None:
        self._entries.pop(id(tensor), None)


def operator_name(function: Any) -> str:
    """The name of the function or property that a torch function mode intercepted."""
    name: str = getattr(function, "__name__", "")
    if name == "__get__":
        return str(getattr(function.__self__, "__name__", name))
    if name == "__set__":
        return f"{getattr(function.__self__, '__name__', name)}="
    return name
