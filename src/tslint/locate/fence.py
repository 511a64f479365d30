"""Marks where tslint's work begins in a stack. What lies beyond called it, and is no model."""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")


def fenced(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
    @wraps(function)
    def fence(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
        return function(*args, **kwargs)

    return fence


_FILE = fenced.__code__.co_filename
_SPELLINGS = (_FILE, Path(_FILE).as_posix())


def is_fence(file: str) -> bool:
    """Whether a frame is the fence, told by its file, which a written stack names too."""
    return file in _SPELLINGS
