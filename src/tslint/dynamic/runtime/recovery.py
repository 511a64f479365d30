"""A kernel that fails ends CUDA for its process. The job then goes to a new one, simulated."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from tslint.core.settings import Settings
from tslint.dynamic.runtime import machine
from tslint.dynamic.sandbox import Channel, Repeat

REMARKS: list[str] = []
"""For every verdict of this process."""


@contextmanager
def surviving_dead_gpu(settings: Settings, channel: Channel, *, may_repeat: bool) -> Iterator[None]:
    """Goes around all of a child's work, as the GPU can be hidden only before CUDA starts."""
    if reason := channel.why_repeated():
        os.environ["CUDA_VISIBLE_DEVICES"] = ""
        REMARKS.append(f"the GPU was simulated, because on the real one {reason}")
    try:
        yield
    finally:
        if may_repeat and settings.simulate and (reason := machine.dead_context(settings.device)):
            channel.send(Repeat(reason))
