"""An output with its keys, compared entry by entry with what earlier code returned."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from torch import Tensor

from tslint.core.listing import first_few
from tslint.dynamic.runtime import compare

Nest: TypeAlias = "Tensor | list[Nest] | dict[str, Nest]"
Result: TypeAlias = "Nest | str"
"""An output, or the error that was raised instead."""
_MOST_KEYS = 4


class _Fields(dict[str, Any]):
    """A named tuple. Callers unpack it too, so the order of its fields counts."""


class _OtherKeysError(Exception):
    pass


def kept(output: Any) -> Nest:
    """A copy of the output in plain containers, without None and text."""
    if isinstance(output, Mapping):
        return _kept_entries({str(key): item for key, item in output.items()})
    if dataclasses.is_dataclass(type(output)):
        names = (each.name for each in dataclasses.fields(output))
        return _kept_entries({name: getattr(output, name, None) for name in names})
    if isinstance(output, tuple) and hasattr(output, "_fields"):
        return _Fields(_kept_entries(dict(zip(output._fields, output, strict=True))))
    if isinstance(output, tuple | list):
        return [each for each in map(kept, output) if compare.tensors_within(each)]
    return [*compare.leaves(output)]


def _kept_entries(entries: Mapping[str, Any]) -> dict[str, Nest]:
    copies = {key: kept(item) for key, item in entries.items()}
    return {key: item for key, item in copies.items() if compare.tensors_within(item)}


def gap(
    old: Result, new: Result, noun: str, slack: float = 1.0, errors: Sequence[Tensor] | None = None
) -> str | None:
    """How `new` differs, in words. Where the old code raised, anything will do."""
    if isinstance(old, str):
        return None
    if isinstance(new, str):
        return f"{noun} raises {new}"
    try:
        wanted, got = compare.tensors_within(old), _in_order_of(old, new)
    except _OtherKeysError as error:
        return str(error)
    for one, other in zip(wanted, got, strict=False):
        if one.dtype != other.dtype:  # A file is allowed that, but no edit of the source.
            return f"an output that was {one.dtype} is now {other.dtype}"
    found = compare.difference(wanted, got, slack=slack, errors=errors)
    return found.describe(noun) if found else None


def _in_order_of(old: Nest, new: Nest) -> list[Tensor]:
    """The new tensors, matched by key where both sides have keys, and else by position."""
    if isinstance(old, dict) and isinstance(new, dict):
        are_unpacked = isinstance(old, _Fields) and isinstance(new, _Fields)
        if old.keys() != new.keys() or (are_unpacked and list(old) != list(new)):
            raise _OtherKeysError(f"an output that held {_listed(old)} now holds {_listed(new)}")
        return [tensor for key in old for tensor in _in_order_of(old[key], new[key])]
    if isinstance(old, Tensor) or isinstance(new, Tensor) or len(old) != len(new):
        return compare.tensors_within(new)
    items = (each.values() if isinstance(each, dict) else each for each in (old, new))
    return [tensor for pair in zip(*items, strict=True) for tensor in _in_order_of(*pair)]


def _listed(entries: Mapping[str, Nest]) -> str:
    return first_few((f"`{key}`" for key in entries), _MOST_KEYS) or "no tensor"
