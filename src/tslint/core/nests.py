"""The one walk over nested tuples, lists, slices, mappings and dataclasses.

torch's pytree is private, and takes a dataclass that nobody registered for a leaf. `mapped` runs
inside strict exports, so it keeps to what Dynamo can follow.
"""

import copy
import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

SEQUENCES = (tuple, list, slice)
"""The containers in which an operator takes and returns its tensors."""


class Step(NamedTuple):
    """From a container to one of its items."""

    access: str
    """In Python, such as `[0]`, `['mask']` or `.mask`."""
    name: str
    """In the name of an exported input or output: a key, a named tuple's field, or a position."""


def leaves(value: Any, kind: Any = object, *, within: Any = object) -> list[Any]:
    """The leaves of type `kind`, depth first. Only containers of type `within` are opened."""
    items = _items(value) if isinstance(value, within) else None
    if items is None:
        return [value] if isinstance(value, kind) else []
    return [leaf for item in items for leaf in leaves(item, kind, within=within)]


def with_paths(value: Any, kind: Any = object) -> Iterator[tuple[tuple[Step, ...], Any]]:
    """The same leaves as `leaves`, each after the steps that lead to it."""
    if (items := _items(value)) is not None:
        for step, item in zip(_steps(value, len(items)), items, strict=True):
            yield from (((step, *path), leaf) for path, leaf in with_paths(item, kind))
    elif isinstance(value, kind):
        yield (), value


def mapped(value: Any, change: Callable[[Any], Any], kind: Any = object) -> Any:
    """A copy of the nest, with each leaf of type `kind` changed, in the order of `leaves`."""
    if (items := _items(value)) is not None:
        return _rebuilt(value, [mapped(item, change, kind) for item in items])
    return change(value) if isinstance(value, kind) else value


def _items(value: Any) -> Sequence[Any] | None:
    """What a container holds. None for a leaf."""
    if isinstance(value, Mapping):
        return list(value.values())
    if dataclasses.is_dataclass(type(value)):
        return [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, slice):
        return value.start, value.stop, value.step
    return value if isinstance(value, tuple | list) else None


def _steps(value: Any, count: int) -> list[Step]:
    if isinstance(value, Mapping):
        return [Step(f"[{key!r}]", str(key)) for key in value]
    if dataclasses.is_dataclass(value):
        return [Step(f".{each.name}", str(n)) for n, each in enumerate(dataclasses.fields(value))]
    names = getattr(value, "_fields", range(count))
    return [Step(f"[{n}]", str(name)) for n, name in enumerate(names)]


def _rebuilt(value: Any, items: list[Any]) -> Any:
    """A container like `value` that holds these items."""
    if isinstance(value, Mapping):
        if type(value) in (dict, OrderedDict):
            twin: Any = type(value)()
        else:
            twin = copy.copy(value) if hasattr(value, "__setitem__") else {}
        for key, item in zip(value, items, strict=True):
            twin[key] = item
        return twin
    if dataclasses.is_dataclass(value):
        twin = copy.copy(value)
        for field, item in zip(dataclasses.fields(value), items, strict=True):
            object.__setattr__(twin, field.name, item)
        return twin
    if isinstance(value, slice):
        return slice(*items)
    with suppress(TypeError):  # A `torch.Size` holds only numbers.
        return getattr(value, "_make", type(value))(items)
    return tuple(items)
