"""Holds Python's collector back while many objects are made that are all going to be kept."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            # Else the next collection would walk every object made meanwhile.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
