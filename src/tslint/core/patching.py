"""Temporary changes to torch and to the interpreter, each undone on the way out."""

import io
import logging
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr

from tslint.core.collector import no_collection

_ABSENT = object()


@contextmanager
def patched(owner: object, name: str, value: object) -> Iterator[None]:
    before = vars(owner).get(name, _ABSENT)
    setattr(owner, name, value)
    try:
        yield
    finally:
        if before is _ABSENT:
            delattr(owner, name)
        else:
            setattr(owner, name, before)


@contextmanager
def watching_python(hook: Callable[..., object], *, by_line: bool) -> Iterator[None]:
    """Sets Python's trace function if `by_line`, and else its profile function."""
    get, put = (sys.gettrace, sys.settrace) if by_line else (sys.getprofile, sys.setprofile)
    before = get()
    with no_collection():
        put(hook)  # type: ignore[arg-type]
        try:
            yield
        finally:
            put(before)  # type: ignore[arg-type]


@contextmanager
def quiet() -> Iterator[None]:
    """Keep back the exporters' logs, which run to hundreds of lines for one fault."""
    level = logging.root.manager.disable
    logging.disable()
    try:
        with warnings.catch_warnings(), redirect_stderr(io.StringIO()):
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
