"""Lets another thread stop an analysis whose result is no longer wanted."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_is_outdated: ContextVar[Callable[[], bool]] = ContextVar("is_outdated", default=bool)


class Cancelled(BaseException):
    """No `Exception`, so that nothing reports it as a crash."""


@contextmanager
def cancelled_when(is_outdated: Callable[[], bool]) -> Iterator[None]:
    token = _is_outdated.set(is_outdated)
    try:
        yield
    finally:
        _is_outdated.reset(token)


def stop_if_cancelled() -> None:
    if _is_outdated.get()():
        raise Cancelled
