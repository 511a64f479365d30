"""Everything that a call may write, so that it can be noticed and undone."""

import sys
import types
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from tslint import internals
from tslint.dynamic.bench import helpers
from tslint.locate import is_installed, is_user_file

_ABSENT = object()
_NUMBERS = (bool, int, float, str, type(None))
_CONTAINERS = (dict, list, set, deque)
_DEEPEST = 4
_LARGEST_CONTAINER = 2000
_LARGEST_COPY = 2**22
_MOST_OF_HELPERS = 600
"""Every reset reads all that is watched, and one method may lead through a whole library."""


@dataclass(frozen=True, eq=False)
class StateSlot:
    """One attribute, or the contents of one container or tensor, as it once was."""

    name: str
    holder: Any
    key: Any
    saved: Any

    def read(self) -> object:
        """A cheap fingerprint of the slot's present contents."""
        if isinstance(self.holder, Tensor):
            return internals.version(self.holder), self.holder.data_ptr()
        if self.key is not _ABSENT:
            return _fingerprint(_namespace(self.holder).get(self.key, _ABSENT))
        items = self.holder.items() if isinstance(self.holder, dict) else enumerate(self.holder)
        return [(_fingerprint(key), _fingerprint(item)) for key, item in items]

    def restore(self) -> None:
        holder = self.holder
        if isinstance(holder, Tensor):
            with internals.unobserved(), torch.no_grad():
                holder.data = self.saved.clone()
        elif self.key is _ABSENT:
            holder.clear()
            (holder.update if isinstance(holder, (dict, set)) else holder.extend)(self.saved)
        elif isinstance(holder, type):
            setattr(holder, self.key, self.saved)
        elif self.saved is _ABSENT:
            holder.pop(self.key, None)
        else:
            holder[self.key] = self.saved


def _fingerprint(value: object) -> object:
    return repr(value) if isinstance(value, _NUMBERS) else id(value)


def _namespace(holder: Any) -> Any:
    return vars(holder) if isinstance(holder, type) else holder


class ModelState:
    """A model's attributes and buffers, with the globals and class attributes of its code."""

    def __init__(self, model: Any, *, weights: bool = False) -> None:
        self.generators: list[Any] = []
        """The model's own Python and NumPy random generators."""
        self.held: list[tuple[Tensor, tuple[nn.Module, str] | None]] = []
        """Every tensor, with the module and the plain attribute that lead to it, if any."""
        self.modules: list[nn.Module] = []
        """Every module that the model holds, registered or not."""
        self._weights = weights
        self._seen: set[int] = set()
        self._namespaces: list[tuple[dict[str, Any], dict[str, Any]]] = []
        self._slots: list[StateSlot] = []
        self._caches: list[Any] = []
        self._helpers: deque[object] = deque()
        """Functions still to look into: the nearest first, and `forward` before its fellows."""
        self._versions: list[tuple[Tensor, int]] = []
        with internals.unobserved():
            self._visit(model, "model", 0, None)
            most = len(self._slots) + len(self._namespaces) + _MOST_OF_HELPERS
            while self._helpers and len(self._slots) + len(self._namespaces) < most:
                self._visit_helper(self._helpers.popleft())
            self._marks = [slot.read() for slot in self._slots]

    def changes(self) -> list[StateSlot]:
        with internals.unobserved():
            pairs = zip(self._slots, self._marks, strict=True)
            found = [slot for slot, mark in pairs if slot.read() != mark or _rewritten(slot)]
        for live, saved in self._namespaces:
            for key in (*live, *(key for key in saved if key not in live)):
                now, then = live.get(key, _ABSENT), saved.get(key, _ABSENT)
                if now is not then and _fingerprint(now) != _fingerprint(then):
                    found.append(StateSlot(key, live, key, then))
        return found

    def weights_written(self) -> bool:
        """Whether a call wrote to a parameter. They are too large to copy and restore."""
        return any(internals.version(tensor) != mark for tensor, mark in self._versions)

    def restore(self) -> None:
        if changes := self.changes():
            for slot in changes:
                slot.restore()
            with internals.unobserved():
                self._marks = [slot.read() for slot in self._slots]
        for cache in self._caches:
            cache.cache_clear()

    def _visit(self, value: Any, name: str, depth: int, path: tuple[nn.Module, str] | None) -> None:
        if isinstance(value, _NUMBERS) or id(value) in self._seen:
            return
        self._seen.add(id(value))
        if isinstance(value, Tensor):
            self._visit_tensor(value, name, path)
        elif isinstance(value, nn.Module):
            self._visit_module(value, path)
        elif type(value).__name__ in ("Random", "RandomState", "Generator"):
            self.generators.append(value)
        elif depth >= _DEEPEST:
            return
        elif isinstance(value, (*_CONTAINERS, tuple)):
            self._visit_container(value, name, depth, path)
        elif isinstance(value, partial):
            self._helpers.append(value.func)
        elif isinstance(value, (types.FunctionType, types.MethodType)):
            self._helpers.append(value)
            self._visit(getattr(value, "__self__", None), name, depth + 1, path)
            for cell in getattr(value, "__closure__", None) or ():
                self._visit(_contents(cell), name, depth + 1, path)
        elif _file_of(type(value)) and type(getattr(value, "__dict__", None)) is dict:
            self._visit_class(type(value))
            self._namespaces.append((vars(value), dict(vars(value))))
            for key, item in list(vars(value).items()):
                self._visit(item, key, depth + 1, path)

    def _visit_tensor(self, tensor: Tensor, name: str, path: tuple[nn.Module, str] | None) -> None:
        self.held.append((tensor, path))
        if nn.parameter.is_lazy(tensor) or tensor.layout != torch.strided or tensor.is_meta:
            return
        is_large = isinstance(tensor, nn.Parameter) or tensor.numel() > _LARGEST_COPY
        if is_large and not self._weights:
            self._versions.append((tensor, internals.version(tensor)))
        else:
            self._slots.append(StateSlot(name, tensor, _ABSENT, tensor.detach().clone()))

    def _visit_container(
        self, value: Any, name: str, depth: int, path: tuple[nn.Module, str] | None
    ) -> None:
        if len(value) > _LARGEST_CONTAINER:
            return
        if type(value) in _CONTAINERS or type(value).__module__ == "collections":
            saved = dict(value) if isinstance(value, dict) else list(value)
            self._slots.append(StateSlot(name, value, _ABSENT, saved))
        for item in list(value.values() if isinstance(value, dict) else value):
            self._visit(item, name, depth + 1, path)

    def _visit_module(self, module: nn.Module, path: tuple[nn.Module, str] | None) -> None:
        self.modules.append(module)
        self._namespaces.append((vars(module), dict(vars(module))))
        if isinstance(module, torch.jit.ScriptModule):
            for name, buffer in module.named_buffers():
                self._visit(buffer, name, 0, path)
            return
        self._visit_class(type(module))
        for registry in internals.registries(module):
            self._namespaces.append((registry, dict(registry)))
            for name, item in registry.items():
                self._visit(item, name, 0, path)
        for name, item in list(vars(module).items()):
            if name not in internals.module_bookkeeping():
                self._visit(item, name, 0, path or (module, name))

    def _visit_class(self, kind: type) -> None:
        for base in kind.__mro__:
            if id(base) in self._seen or not (file := _file_of(base)):
                continue
            self._seen.add(id(base))
            for holder in (base, vars(sys.modules[base.__module__])):
                if holder is base or id(holder) not in self._seen:
                    self._seen.add(id(holder))
                    self._visit_statics(holder, installed=is_installed(file))
            if not is_installed(file):
                self._helpers.appendleft(vars(base).get("forward"))
                self._helpers += vars(base).values()

    def _visit_helper(self, member: object) -> None:
        """A helper's cache is the model's state too, and an export may leave fake tensors in it."""
        function = helpers.own_function(member)
        if function is None or id(function.__code__) in self._seen:
            return
        self._seen.add(id(function.__code__))
        name, keywords = function.__name__, function.__kwdefaults__ or {}
        self._namespaces.append((vars(function), dict(vars(function))))
        cells = list(map(_contents, function.__closure__ or ()))
        kept = (*(function.__defaults__ or ()), *keywords.values(), *vars(function).values())
        for item in (*kept, *cells):
            if isinstance(item, _CONTAINERS):
                self._visit(item, name, _DEEPEST - 1, None)
        for item in (sys.modules.get(function.__module__), *cells, *helpers.named_by(function)):
            if isinstance(item, types.ModuleType):
                if id(vars(item)) not in self._seen and helpers.is_own_module(item):
                    self._seen.add(id(vars(item)))
                    self._visit_statics(vars(item), installed=False)
            elif isinstance(item, type):
                self._visit_class(item)
            elif callable(getattr(type(item), "cache_clear", None)):
                self._caches.append(item)
            elif _file_of(type(item)) and not isinstance(item, nn.Module | Tensor):
                if helpers.is_own_module(sys.modules[type(item).__module__]):
                    self._visit(item, name, _DEEPEST - 2, None)
            else:
                self._helpers.append(item)

    def _visit_statics(self, holder: Any, *, installed: bool) -> None:
        for name, item in list(_namespace(holder).items()):
            if callable(getattr(type(item), "cache_clear", None)):
                self._caches.append(item)
            elif installed or name.startswith("__"):
                continue
            elif isinstance(item, (*_NUMBERS, Tensor, *_CONTAINERS)):
                self._slots.append(StateSlot(name, holder, name, item))
                self._visit(item, name, _DEEPEST - 1, None)
            elif type(item).__name__ in ("Random", "RandomState", "Generator"):
                self._visit(item, name, 0, None)


def _rewritten(slot: StateSlot) -> bool:
    """Whether a small tensor's values changed. A write through `.data` keeps its version."""
    tensor = slot.holder
    if not isinstance(tensor, Tensor) or tensor.numel() > 2**16 or tensor.is_quantized:
        return False
    now, saved = tensor.to_dense(), slot.saved.to_dense()
    return not torch.equal(now, saved) and not bool(saved.isnan().any())


def _contents(cell: types.CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _file_of(kind: type) -> str | None:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return file if isinstance(file, str) and is_user_file(file) else None


def modules_of(model: Any) -> Iterator[nn.Module]:
    return model.modules() if isinstance(model, nn.Module) else iter(())
