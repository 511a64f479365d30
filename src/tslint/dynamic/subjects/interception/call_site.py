"""Where in the user's script an exporter was called."""

import sys
from pathlib import Path
from traceback import walk_stack

import torch

from tslint import locate
from tslint.core.finding import Span


def caller() -> Span:
    lines = [
        (Path(f.f_code.co_filename).resolve(), line) for f, line in walk_stack(sys._getframe())
    ]
    return locate.span_at(*next((each for each in lines if locate.is_user_file(each[0])), lines[0]))


def is_within_constructor() -> bool:
    constructors = (f for f, _ in walk_stack(sys._getframe()) if f.f_code.co_name == "__init__")
    return any(isinstance(frame.f_locals.get("self"), torch.nn.Module) for frame in constructors)
