"""Every use of torch's private API by the checks on saved models."""

import re
from collections.abc import Callable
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
    return _pytree.tree_leaves(tree)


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


def python_file_defining(operator: str) -> str | None:
    """The file that registered `namespace::name` in this process, if it did so from Python."""
    definitions = getattr(getattr(torch._library, "custom_ops", None), "OPDEFS", {})
    if code := getattr(getattr(definitions.get(operator), "_init_fn", None), "__code__", None):
        return str(code.co_filename)
    found = re.search(r"registered at (.+\.py):\d+", torch._C._dispatch_dump(operator))
    return found[1] if found else None
