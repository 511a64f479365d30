"""What torch keeps about a tensor."""

import importlib
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from types import FrameType
from typing import Any, TypeVar

import torch
from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

from tslint.core.patching import patched
from tslint.internals.known_cases import known_case, ones

_Wrapper = TypeVar("_Wrapper", bound=Tensor)


def wrapper(cls: type[_Wrapper], like: Tensor, device: torch.device) -> _Wrapper:
    """A tensor with the shape of `like`, no memory, and any device."""
    return Tensor._make_wrapper_subclass(
        cls, like.shape, strides=like.stride(), dtype=like.dtype, device=device
    )


def is_fake(tensor: Tensor) -> bool:
    return isinstance(tensor, importlib.import_module("torch._subclasses").FakeTensor)


def fake_devices_answered(
    answer: Callable[[FrameType], torch.device | None],
) -> AbstractContextManager[None]:
    """Lets `answer` give the `.device` of an exporter's tensors, which no function mode hears."""
    kind = importlib.import_module("torch._subclasses").FakeTensor
    own = kind.device
    return patched(kind, "device", property(lambda t: answer(sys._getframe(1)) or own.__get__(t)))


def storage_of(tensor: Tensor) -> StorageWeakRef:
    """A weak reference to a tensor's storage. Python's own kind crashes torch 2.1."""
    return StorageWeakRef(tensor.untyped_storage())  # type: ignore[no-untyped-call]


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
