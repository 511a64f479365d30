"""Sets torch up in a runtime's process, for the runtimes that take and return its tensors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from tslint.dynamic.runtime.device import gpu_in_use
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.dynamic.targets.lowered.worker import Session


def with_torch(opener: Callable[[], Session]) -> Callable[[], Session]:
    """Wraps an opener so that its process gets this one's threads, GPU and operator libraries."""
    libraries = sorted(torch.ops.loaded_libraries)
    return partial(_opened, opener, libraries, torch.get_num_threads(), gpu_in_use())


def _opened(
    opener: Callable[[], Session], libraries: Sequence[str], threads: int, gpu: str | None
) -> Session:
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
    if gpu and ":" in gpu:
        torch.cuda.set_device(gpu)
    for library in libraries:
        with suppress(OSError):
            torch.ops.load_library(library)  # type: ignore[no-untyped-call]
    session = opener()

    def run(inputs: Sequence[Any]) -> list[Any]:
        with exact_arithmetic(on_gpu=gpu is not None):
            return [_own_copy(each) for each in session(inputs)]

    return run


def _own_copy(value: Any) -> Any:
    return value.to("cpu", copy=True) if torch.is_tensor(value) else value
