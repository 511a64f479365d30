"""What torch keeps about a tensor."""

import importlib
from typing import Any, TypeVar

import torch
from torch import Tensor

from tslint.internals.known_cases import known_case, ones

_Wrapper = TypeVar("_Wrapper", bound=Tensor)


def wrapper(cls: type[_Wrapper], like: Tensor, device: torch.device) -> _Wrapper:
    """A tensor with the shape of `like`, no memory, and any device."""
    return Tensor._make_wrapper_subclass(
        cls, like.shape, strides=like.stride(), dtype=like.dtype, device=device
    )


def is_fake(tensor: Tensor) -> bool:
    return isinstance(tensor, importlib.import_module("torch._subclasses").FakeTensor)


def version(tensor: Tensor) -> int:
    """The count of in-place writes to a tensor."""
    return 0 if tensor.is_inference() else tensor._version


@known_case("follow tensors")
def failure() -> bool:
    class Shell(Tensor):
        __torch_dispatch__: Any = classmethod(lambda *_, **__: None)

    x = ones(2)
    before = version(x)
    x.neg_()
    shell = wrapper(Shell, x, torch.device("meta"))
    return version(x) > before and shell.is_meta and not is_fake(x)
