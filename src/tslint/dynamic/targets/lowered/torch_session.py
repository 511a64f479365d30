"""Sets torch up in a runtime's process, for the runtimes that take and return its tensors."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import torch

from tslint.dynamic.targets.lowered.worker import Session


def with_torch(opener: Callable[[], Session]) -> Callable[[], Session]:
    """Wraps an opener so that its process gets this one's threads and operator libraries."""
    return partial(_opened, opener, sorted(torch.ops.loaded_libraries), torch.get_num_threads())


def _opened(opener: Callable[[], Session], libraries: Sequence[str], threads: int) -> Session:
    torch.set_grad_enabled(False)
    torch.set_num_threads(threads)
    for library in libraries:
        with suppress(OSError):
            torch.ops.load_library(library)  # type: ignore[no-untyped-call]
    session = opener()
    return lambda inputs: [_own_copy(each) for each in session(inputs)]


def _own_copy(value: Any) -> Any:
    return value.to("cpu", copy=True) if torch.is_tensor(value) else value
