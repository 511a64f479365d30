"""Every use of torch's private API that tracing, simulation and probing need."""

import importlib
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils import _python_dispatch

from tslint.core.torch_releases import release

Graph = Any
Node = Any
Value = Any
_NO_SCHEMA = "(no schema)"

DROPS_LONE_SIZES = release(torch.__version__) < (2, 10)
"""A traced size that stands alone for a list, as in `stride=n`, is read as an empty list."""
CAST_RECORDS_DEVICE = release(torch.__version__) < (2, 3)
"""`x.type(dtype)` is traced as a move to the device that `x` is on."""


@contextmanager
def unobserved() -> Iterator[None]:
    """Hide our own tensor operations from the tracer and from function modes."""
    with trace_kept() as is_tracing, without_modes():
        if is_tracing:
            torch._C._set_tracing_state(None)  # type: ignore[attr-defined]
        yield


@contextmanager
def trace_kept() -> Iterator[bool]:
    """Up to torch 2.9 an operator that raises ends the trace, and going on would crash.

    Yields whether operators are being traced. While `torch.Tensor([n])` reads its numbers they
    are not, and torch would refuse to have the trace put back.
    """
    state = torch._C._get_tracing_state()
    is_tracing = bool(state) and not torch._C._dispatch_tls_is_dispatch_key_excluded("Tracer")
    try:
        yield is_tracing
    finally:
        if is_tracing:
            torch._C._set_tracing_state(state)  # type: ignore[attr-defined]


def unfinished_operator() -> Node | None:
    """What an operator that has just raised left in the graph. The trace cannot end with it."""
    state = torch._C._get_tracing_state()
    blocks: list[Any] = [state.graph()] if state else []
    while blocks and (nodes := list(blocks[-1].nodes())):
        if nodes[-1].kind().startswith("aten::") and not nodes[-1].outputsSize():
            return nodes[-1]
        blocks = list(nodes[-1].blocks())  # Each module that is being called has one.
    return None


def without_modes() -> AbstractContextManager[None]:
    switch: AbstractContextManager[None] = torch._C.DisableTorchFunction()
    return switch


class DispatchMode(_python_dispatch.TorchDispatchMode):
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
    """Whether it writes to its first argument."""
    alias = operator._schema.arguments[0].alias_info
    return alias is not None and bool(alias.is_write)


def named_arguments(operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """With the defaults filled in."""
    schema = operator._schema.arguments
    defaults = {each.name: each.default_value for each in schema if each.has_default_value()}
    return defaults | dict(zip((each.name for each in schema), args, strict=False)) | kwargs


def parameters_of(operator: Any) -> dict[str, bool]:
    """In order, each with whether it takes a tensor."""
    return {each.name: "Tensor" in str(each.type) for each in operator._schema.arguments}


def is_autocasting() -> bool:
    return bool(torch._C._is_any_autocast_enabled())


def padding_test() -> tuple[object, str]:
    """The function through which `nn.TransformerEncoder` asks if all padding is on the right."""
    return torch, "_nested_tensor_from_mask_left_aligned"


def is_tracing() -> bool:
    return torch._C._get_tracing_state() is not None


def traced_value(tensor: Tensor) -> Value | None:
    """The tensor's value in the graph that is being traced."""
    try:
        return torch._C._get_value_trace(tensor)  # type: ignore[attr-defined]
    except RuntimeError:
        return None


def unknown_operators() -> Iterator[Node]:
    """The nodes traced so far for which TorchScript has no operator."""
    blocks: list[Any] = [torch._C._get_tracing_state().graph()]
    while blocks:
        for node in blocks.pop().nodes():
            blocks += node.blocks()
            if node.kind().startswith("aten::") and _NO_SCHEMA in node.schema():
                yield node


def is_fake(tensor: Tensor) -> bool:
    return isinstance(tensor, importlib.import_module("torch._subclasses").FakeTensor)


def version(tensor: Tensor) -> int:
    """Counts the in-place writes to a tensor."""
    return 0 if tensor.is_inference() else tensor._version


@cache
def factories() -> frozenset[Callable[..., Any]]:
    """The functions that make a tensor on the default device."""
    return frozenset(importlib.import_module("torch.utils._device")._device_constructors())


def is_batch_norm(module: nn.Module) -> bool:
    return isinstance(module, nn.modules.batchnorm._BatchNorm)


def is_convolution(module: nn.Module) -> bool:
    return isinstance(module, nn.modules.conv._ConvNd)


def registries(module: nn.Module) -> tuple[dict[str, Any], ...]:
    """Where a module keeps its buffers, parameters and children."""
    return module._buffers, module._parameters, module._modules


def backward_hooks(module: nn.Module) -> tuple[dict[int, Any], ...]:
    return module._backward_hooks, module._backward_pre_hooks


@cache
def module_bookkeeping() -> frozenset[str]:
    """The attributes that every module has."""
    return frozenset(vars(nn.Module()))


def accelerator_probe() -> tuple[object, str]:
    """The function through which `nn.DataParallel` looks for a GPU."""
    return sys.modules[nn.DataParallel.__module__], "_get_available_device_type"


def is_in_spoilt_fork() -> bool:
    """Whether CUDA refuses to start here, because the parent of this process had touched it."""
    return bool(torch.cuda._is_in_bad_fork())


def argument_names(node: Node) -> list[str]:
    schema = node.schema()
    if _NO_SCHEMA in schema:
        return []
    return [argument.name for argument in torch._C.parse_schema(schema).arguments]
