"""Loads an AOTInductor package in the runtime's own process, with the loader that C++ uses."""

import ctypes
import mmap
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tslint.dynamic.targets.lowered.worker import Session
from tslint.internals import runtimes

_ALIGNMENT = 64
_MARGIN = 256
"""Bytes that a vectorised kernel may load past the end of its operand, and then not use."""
_FENCE = 2**26
_CURRENT_GPU = -1


def opened(path: Path, channels_last: Sequence[int]) -> Session:
    """`channels_last` are the inputs that it was compiled for in that layout.

    Each call starts with the state that torch's random generator is to have, and the numbers of
    the inputs that stay on the CPU.
    """
    loader = runtimes.package_loader_class()(str(path), "model", False, 1, _CURRENT_GPU)
    device = loader.get_metadata()["AOTI_DEVICE_KEY"]

    def run(request: Sequence[Any]) -> Any:
        generator, on_host, *inputs = request
        torch.set_rng_state(generator)
        laid_out = (_channels_last(t) if n in channels_last else t for n, t in enumerate(inputs))
        return loader.run(
            [
                _fenced(tensor) if device == "cpu" or number in on_host else tensor.to(device)
                for number, tensor in enumerate(laid_out)
            ]
        )

    return run


def _channels_last(tensor: Tensor) -> Tensor:
    return tensor.movedim(1, -1).contiguous().movedim(-1, 1)


def _fenced(tensor: Tensor) -> Tensor:
    """A copy of a tensor, followed by NaN and an unreadable page, so that overreads show."""
    if sys.platform == "win32" or not tensor.numel():
        return tensor
    needed = tensor.nbytes + -tensor.nbytes % _ALIGNMENT + _MARGIN
    end = needed + -needed % mmap.PAGESIZE
    memory = torch.frombuffer(mmap.mmap(-1, end + _FENCE, mmap.MAP_PRIVATE), dtype=torch.uint8)
    memory[:end] = 0xFF
    ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.data_ptr() + end), ctypes.c_size_t(_FENCE), 0)
    place = memory[end - needed :][: tensor.nbytes].view(tensor.dtype)
    return place.as_strided(tensor.shape, tensor.stride()).copy_(tensor)
