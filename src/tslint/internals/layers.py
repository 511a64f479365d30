"""What `torch.nn` keeps inside its modules."""

import sys
from functools import cache
from typing import Any

from torch import nn

from tslint.internals.known_cases import known_case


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


@known_case("look into modules")
def failure() -> bool:
    norm, convolution = nn.BatchNorm1d(1, device="cpu"), nn.Conv1d(1, 1, 1, device="cpu")
    norm.add_module("child", convolution)
    norm.register_full_backward_hook(lambda *_: None)
    norm.register_full_backward_pre_hook(lambda *_: None)
    buffers, parameters, children = registries(norm)
    return (
        is_batch_norm(norm)
        and is_convolution(convolution)
        and "running_var" in buffers
        and "weight" in parameters
        and "child" in children
        and all(backward_hooks(norm))
        and hasattr(*accelerator_probe())
    )
