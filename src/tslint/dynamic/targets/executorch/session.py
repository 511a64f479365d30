"""Loads an ExecuTorch program in the runtime's own process."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from tslint.dynamic.targets.lowered.worker import Session


def opened(path: Path) -> Session:
    # `executorch.runtime` wraps this module, but imports the whole converter first.
    native = import_module("executorch.extension.pybindings._portable_lib")
    import_module("executorch.kernels.quantized")
    native._unsafe_reset_threadpool(torch.get_num_threads())
    program = native._load_program(str(path))
    method = program.load_method("forward")

    def run(inputs: Sequence[Any]) -> Any:
        nonlocal method
        try:
            return method(inputs)
        except RuntimeError:
            method = program.load_method("forward")  # One that stopped midway takes no more calls.
            raise

    return run
