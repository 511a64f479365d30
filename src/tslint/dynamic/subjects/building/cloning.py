"""Copies of live models that share nothing with them, where `deepcopy` alone falls short."""

import copy
from collections.abc import Iterator
from contextlib import suppress
from types import CellType, FunctionType
from typing import Any

import torch
from torch import nn

Memo = dict[int, Any]


def clone(model: Any) -> Any:
    """A deep copy, even of a model that holds computed tensors, closures, locks or files."""
    if not isinstance(model, nn.Module):
        return model
    values = [value for module in model.modules() for value in vars(module).values()]
    items = [item for value in values for item in _with_items(value)]
    computed = [item for item in items if isinstance(item, torch.Tensor) and not item.is_leaf]
    closures = [item for item in items if isinstance(item, FunctionType) and item.__closure__]
    seed: Memo = {id(tensor): tensor.detach().clone() for tensor in computed}
    seed |= {id(function): _with_new_cells(function) for function in closures}
    try:
        twin = copy.deepcopy(model, memo := dict(seed))
    except Exception:
        seed |= {id(value): value for value in values if not _can_copy(value, model, seed)}
        twin = copy.deepcopy(model, memo := seed)
    for function in closures:
        _fill_cells(function, memo)
    return twin


def _with_items(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, dict | list | tuple):
        yield from value.values() if isinstance(value, dict) else value


def _with_new_cells(function: FunctionType) -> FunctionType:
    """A function with its own cells, or `lambda x: self.conv(x)` would use the original."""
    cells = tuple(CellType() for _ in function.__closure__ or ())
    code, defaults = function.__code__, function.__defaults__
    twin = FunctionType(code, function.__globals__, function.__name__, defaults, cells)
    twin.__kwdefaults__ = function.__kwdefaults__
    vars(twin).update(vars(function))
    return twin


def _fill_cells(function: FunctionType, memo: Memo) -> None:
    for old, new in zip(function.__closure__ or (), memo[id(function)].__closure__, strict=True):
        with suppress(ValueError):  # An empty cell stays empty.
            new.cell_contents = memo.get(id(old.cell_contents), old.cell_contents)


def _can_copy(value: object, model: nn.Module, memo: Memo) -> bool:
    parts = (*model.modules(), *model.parameters(), *model.buffers())
    try:
        copy.deepcopy(value, memo | {id(part): part for part in parts})
    except Exception:
        return False
    return True
