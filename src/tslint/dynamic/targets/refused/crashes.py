"""Finds out, in a process that can be spared, whether an export ends the interpreter.

The ONNX exporter's second try does so after some writes through `.data`.
"""

import faulthandler
import math
import os
import signal
import sys
from collections.abc import Callable

import torch

from tslint.catalogue.data import UNTRACED_ALIAS
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.records.results import Fault
from tslint.dynamic.targets.program.sources import data_writes

_SHARE_OF_TIMEOUT = 0.3


def crashing_writes(bench: Bench, step: str, export: Callable[[], object]) -> list[Fault]:
    """A fault for each write through `.data`, if the model has some and its export crashes."""
    writes = data_writes(bench)
    if not writes or bench.on_real_gpu:  # A forked process cannot use the GPU.
        return []
    if not _crashes(export, math.ceil(bench.settings.timeout * _SHARE_OF_TIMEOUT)):
        return []
    message = f"`{step}` cannot follow a write through `.data`"
    proof = f"`{step}` crashes Python with a segmentation fault"
    return [
        fault_at(bench, UNTRACED_ALIAS, [span], message, proof, help=advice)
        for span, advice in writes
    ]


def _crashes(action: Callable[[], object], seconds: int) -> bool:
    if sys.platform != "linux":  # Elsewhere a process that has run torch cannot safely fork.
        return False
    import resource

    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGSEGV
    try:
        faulthandler.disable()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(seconds)
        torch.set_num_threads(1)  # OpenMP's other threads are gone, and it would wait for them.
        action()
    finally:
        os._exit(0)
