"""Function modes, dispatch modes, and the ATen operators that they see."""

import importlib
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import torch
from torch.overrides import TorchFunctionMode
from torch.utils import _python_dispatch
from torch.utils._python_dispatch import TorchDispatchMode as TorchDispatchMode

from tslint.internals.known_cases import known_case, ones

NO_TORCH_FUNCTION: Any = torch._C._disabled_torch_function_impl


def without_modes() -> AbstractContextManager[None]:
    switch: AbstractContextManager[None] = torch._C.DisableTorchFunction()
    return switch


class DispatchMode(TorchDispatchMode):
    """Sees each ATen operator that eager mode runs, those of scripted layers too."""

    supports_higher_order_operators = True

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # Or else the first operator imports Dynamo, which takes seconds.

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        raise NotImplementedError

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        with without_modes():
            if not isinstance(func, torch._ops.OpOverload):
                return func(*args, **(kwargs or {}))
            return self.operate(func, args, kwargs or {})


def without_dispatch_modes() -> AbstractContextManager[object]:
    switch: AbstractContextManager[object] = _python_dispatch._disable_current_modes()
    return switch


def name_of(operator: Any) -> str:
    """An ATen operator's name, the same for its overloads and its in-place form."""
    return str(operator.overloadpacket.__name__).removesuffix("_")


def writes_operand(operator: Any) -> bool:
    """Whether an ATen operator writes to its first argument."""
    alias = operator._schema.arguments[0].alias_info
    return alias is not None and bool(alias.is_write)


def is_in_place(function: Any) -> bool:
    """Whether a graph node's function is an ATen operator that writes to an argument."""
    return isinstance(function, torch._ops.OpOverload) and bool(function._schema.is_mutable)


def named_arguments(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """An ATen call's arguments by name, with the defaults filled in."""
    schema = operator._schema.arguments
    defaults = {each.name: each.default_value for each in schema if each.has_default_value()}
    return defaults | dict(zip((each.name for each in schema), args, strict=False)) | kwargs


def parameters_of(operator: Any) -> dict[str, bool]:
    """An ATen operator's parameters in order, each with whether it takes a tensor."""
    return {each.name: "Tensor" in str(each.type) for each in operator._schema.arguments}


def is_autocasting() -> bool:
    return bool(torch._C._is_any_autocast_enabled())


@cache
def factories() -> frozenset[Callable[..., Any]]:
    """The functions that make a tensor on the default device."""
    return frozenset(importlib.import_module("torch.utils._device")._device_constructors())


@known_case("watch operators")
def failure() -> bool:
    x, functions = ones(2), []
    calls: list[tuple[Any, tuple[Any, ...], dict[str, Any]]] = []

    class Functions(TorchFunctionMode):
        def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
            functions.append(func)
            return func(*args, **kwargs or {})

    class Operators(DispatchMode):
        def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
            calls.append((operator, args, kwargs))
            return operator(*args, **kwargs)

    with Functions():
        torch.neg(x)
        with without_modes():
            torch.abs(x)
    with Operators():
        x.add_(x)
        with without_dispatch_modes():
            x.neg()
    with torch.autocast("cpu"):
        sees_autocast = is_autocasting()
    [(operator, args, kwargs)] = calls
    return (
        functions == [torch.neg]
        and name_of(operator) == "add"
        and writes_operand(operator)
        and is_in_place(operator)
        and named_arguments(operator, args, kwargs)["alpha"] == 1
        and parameters_of(operator) == {"self": True, "other": True, "alpha": False}
        and torch.zeros in factories()
        and sees_autocast
    )
