"""Loads an ExecuTorch program in the runtime's own process."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from tslint.dynamic.targets.lowered.worker import Session
from tslint.internals import runtimes


def opened(path: Path) -> Session:
    program = runtimes.pte_loader()(str(path))
    method = program.load_method("forward")

    def run(inputs: Sequence[Any]) -> Any:
        nonlocal method
        try:
            return method(inputs)
        except RuntimeError:
            method = program.load_method("forward")  # One that stopped midway takes no more calls.
            raise

    return run
