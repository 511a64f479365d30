"""Repeats a job on a simulated GPU, after a failed kernel has ended CUDA for its process."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from tslint.core.settings import Settings
from tslint.dynamic.runtime import machine
from tslint.dynamic.sandbox import Channel, Repeat

REMARKS: list[str] = []
"""Remarks to add to every verdict of this process."""


@contextmanager
def surviving_dead_gpu(settings: Settings, channel: Channel, *, may_repeat: bool) -> Iterator[None]:
    """Ask for a repeat if the GPU dies. Enter it first: a GPU is hidden only before CUDA starts."""
    if reason := channel.why_repeated():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        REMARKS.append(f"the GPU was simulated, because on the real one {reason}")
    try:
        yield
    finally:
        if may_repeat and settings.simulate and (reason := machine.dead_context(settings.device)):
            channel.send(Repeat(reason))
