"""Holds Python's collector back."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def no_collection() -> Iterator[None]:
    """While code is watched: a collection runs other code's callbacks and finalisers."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()


@contextmanager
def collector_paused() -> Iterator[None]:
    """While many objects are made that are all going to be kept."""
    collecting = gc.isenabled()
    with no_collection():
        try:
            yield
        finally:
            if collecting:
                # Else the next collection would walk every object made meanwhile.
                gc.freeze()
                gc.unfreeze()
