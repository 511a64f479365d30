"""Real float32 and repeatable kernels, for runs whose results are compared."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch

from tslint import internals

_KERNELS = {"cuda": ("matmul",), "cudnn": ("conv", "rnn"), "mkldnn": ("matmul", "conv", "rnn")}
_on_gpu: list[None] = []


@contextmanager
def exact_arithmetic(*, on_gpu: bool) -> Iterator[None]:
    """Turn off TF32 and bfloat16 shortcuts, which cuDNN or the project may have turned on."""
    cudnn: Any = torch.backends.cudnn
    # From torch 2.9 there are two sets of switches, and torch raises where they disagree.
    kernels = list(_with_own_precision())
    with ExitStack() as undo:
        for kernel in kernels:
            undo.callback(setattr, kernel, "fp32_precision", kernel.fp32_precision)
        matmul = _older_switch(torch.get_float32_matmul_precision, "highest")
        undo.callback(torch.set_float32_matmul_precision, matmul)
        undo.callback(setattr, cudnn, "allow_tf32", _older_switch(lambda: cudnn.allow_tf32, True))
        torch.set_float32_matmul_precision("highest")
        cudnn.allow_tf32 = False
        for kernel in kernels:
            kernel.fp32_precision = "ieee"
        if on_gpu:
            for name, value in (("benchmark", False), ("deterministic", True)):
                undo.callback(setattr, cudnn, name, getattr(cudnn, name))
                setattr(cudnn, name, value)
            undo.enter_context(internals.deterministic_kernels())
            if not _on_gpu:  # An operator has room for only one hook.
                undo.enter_context(internals.exact_convolutions())
            _on_gpu.append(None)
            undo.callback(_on_gpu.pop)
        yield


def _with_own_precision() -> Iterator[Any]:
    if not hasattr(torch.backends, "fp32_precision"):
        return  # An earlier `cuda.matmul` raises AssertionError for a name that it lacks.
    for backend, names in _KERNELS.items():
        kernels = (getattr(getattr(torch.backends, backend), name, None) for name in names)
        yield from (kernel for kernel in kernels if hasattr(kernel, "fp32_precision"))


def _older_switch(read: Callable[[], Any], default: object) -> Any:
    try:
        return read()
    except RuntimeError:  # The project has used the newer ones, and left this one alone.
        return default
