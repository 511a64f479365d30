"""Every use of torch's private API by the checks on saved models."""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any, TypeVar

import torch
from torch.utils import _pytree
from torch.utils._python_dispatch import TorchDispatchMode as DispatchMode

__all__ = ["DispatchMode"]

_Wrapper = TypeVar("_Wrapper", bound=torch.Tensor)
optimized_execution: Any = torch.jit.optimized_execution  # type: ignore[attr-defined]
NO_TORCH_FUNCTION: Any = torch._C._disabled_torch_function_impl


def map_tensors(change: Callable[[torch.Tensor], Any], tree: Any) -> Any:
    return _pytree.tree_map_only(torch.Tensor, change, tree)


def leaves(tree: Any) -> list[Any]:
    return _pytree.tree_flatten(tree)[0]


def tensors(tree: Any) -> list[torch.Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, torch.Tensor)]


def wrapper(cls: type[_Wrapper], like: torch.Tensor, device: torch.device) -> _Wrapper:
    """A tensor with the shape of `like`, no memory, and any device."""
    return torch.Tensor._make_wrapper_subclass(
        cls, like.shape, strides=like.stride(), dtype=like.dtype, device=device
    )


def with_tensors_changed(module: Any, change: Callable[[torch.Tensor], Any]) -> Callable[..., Any]:
    """A loaded module's `forward`, with its weights and tensor constants replaced."""
    graph = module.forward.inlined_graph
    names = {node.s("name") for node in graph.findAllNodes("prim::GetAttr")}
    for part in module.modules():
        for name in filter(part._c.hasattr, names):
            if tensors(value := part._c.getattr(name)):
                part._c.setattr(name, map_tensors(lambda tensor: change(tensor.detach()), value))
    constants = []
    for node in graph.findAllNodes("prim::Constant"):
        if node.output().type().kind() == "TensorType" and node.t("value").dim():
            constants.append(change(node.t("value")))
            node.output().replaceAllUsesWith(graph.addInput().setType(torch._C.TensorType.get()))
    schema = module.forward.schema.arguments[1:]
    function = partial(torch._C._create_function_from_graph("forward", graph), module._c)

    def forward(*args: Any, **kwargs: Any) -> Any:
        rest = [kwargs.get(item.name, item.default_value) for item in schema[len(args) :]]
        return function(*args, *rest, *constants)

    return forward


@contextmanager
def called_before(names: Iterable[str], hook: Callable[[Any, Any, Any], None]) -> Iterator[None]:
    """Shows `hook` each call of these core operators, just before the device's kernel runs."""
    if not hasattr(torch._ops.OpOverload, "redispatch"):  # Before torch 2.4.
        yield
        return
    key, core = "BackendSelect", torch._C
    kernels = core._dispatch_keyset_full_after(getattr(core.DispatchKey, key))

    def kernel(operator: Any, keys: Any, /, *args: Any, **kwargs: Any) -> Any:
        with core.DisableTorchFunction():
            hook(operator, args, kwargs)
            return operator.redispatch(keys & kernels, *args, **kwargs)

    library: Any = torch.library.Library("aten", "IMPL")  # type: ignore[no-untyped-call]
    try:
        for packet in (getattr(torch.ops.aten, name) for name in names):
            for operator in (getattr(packet, overload) for overload in packet.overloads()):
                # TorchScript lists overloads of its own, which the dispatcher does not know.
                if core._dispatch_has_kernel(operator.name()):
                    library.impl(operator, partial(kernel, operator), key, with_keyset=True)
        yield
    finally:
        library._destroy()


@contextmanager
def deterministic_kernels() -> Iterator[None]:
    """Only kernels learn of it: `F.interpolate` and `F.pad` would trace as other operators."""
    enabled = torch.are_deterministic_algorithms_enabled
    before, warn_only = enabled(), torch.is_deterministic_algorithms_warn_only_enabled()
    with ExitStack() as undo:
        undo.callback(torch._C._set_deterministic_algorithms, before, warn_only=warn_only)
        torch._C._set_deterministic_algorithms(True, warn_only=True)
        undo.callback(setattr, torch, "are_deterministic_algorithms_enabled", enabled)
        torch.are_deterministic_algorithms_enabled = lambda: before
        if fill := getattr(torch._C, "_set_deterministic_fill_uninitialized_memory", None):
            undo.callback(fill, torch._C._get_deterministic_fill_uninitialized_memory())
            fill(False)
        yield


def python_file_defining(operator: str) -> str | None:
    """The file that registered `namespace::name` in this process, if it did so from Python."""
    definitions = getattr(sys.modules.get("torch._library.custom_ops"), "OPDEFS", {})
    if code := getattr(getattr(definitions.get(operator), "_init_fn", None), "__code__", None):
        return str(code.co_filename)
    found = re.search(r"registered at (.+\.py):\d+", torch._C._dispatch_dump(operator))
    return found[1] if found else None
