"""Where in the user's script an exporter was called."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from tslint import locate
from tslint.core.finding import Span


def _frames() -> Iterator[Any]:
    frame: Any = sys._getframe()
    while frame := frame.f_back:
        yield frame


def caller() -> Span:
    lines = [(Path(frame.f_code.co_filename).resolve(), frame.f_lineno) for frame in _frames()]
    return locate.span_at(*next((each for each in lines if locate.is_user_file(each[0])), lines[0]))


def is_within_constructor() -> bool:
    constructors = (frame for frame in _frames() if frame.f_code.co_name == "__init__")
    return any(isinstance(frame.f_locals.get("self"), torch.nn.Module) for frame in constructors)
