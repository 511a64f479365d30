"""The device that models run on: the CPU, a real GPU, or else the simulated one."""

import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import replace
from functools import cache
from typing import Any

import torch
from torch import nn

from tslint.core.patching import patched
from tslint.core.settings import Settings
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.runtime import placing, screening, simulation
from tslint.locate import is_user_file

_real_is_available, _real_device_count = torch.cuda.is_available, torch.cuda.device_count
_selected: list[str] = []


@cache
def has_gpu() -> bool:
    return _real_is_available()


@cache
def _is_gpu_listed() -> bool:
    """Whether a GPU is listed. This starts no driver, so a script can still choose its GPUs."""
    return torch.cuda.device_count() > 0


def gpu_count() -> int:
    return torch.cuda.device_count() if has_gpu() else 0


def wants_gpu(settings: Settings) -> bool:
    return settings.device.startswith("cuda")


def is_simulated(settings: Settings) -> bool:
    return wants_gpu(settings) and not has_gpu()


def is_real_gpu(settings: Settings, *, simulated: bool = False) -> bool:
    """Whether the run uses a real GPU. A run on the CPU acts as if the machine had none."""
    return wants_gpu(settings) and not simulated and has_gpu()


def real_device(settings: Settings) -> str:
    return settings.device if is_real_gpu(settings) else "cpu"


@contextmanager
def selected(settings: Settings) -> Iterator[None]:
    """Make the real GPU of the settings the one that `.cuda()` means, and screen its indices."""
    with ExitStack() as stack:
        if is_real_gpu(settings):
            try:
                torch.cuda.init()  # type: ignore[no-untyped-call]
                stack.enter_context(torch.cuda.device(settings.device))
            except RuntimeError as error:
                raise Unchecked(f"{settings.device} cannot be used: {first_line(error)}") from error
            stack.enter_context(screening.screened())
            _selected.append(settings.device)
            stack.callback(_selected.pop)
        yield


def serving_script(settings: Settings) -> AbstractContextManager[object]:
    """Serve CUDA to a user's script. Its files get deployed, so it keeps any real GPU."""
    if is_real_gpu(settings):
        return torch.cuda.device(settings.device)
    keeps_gpu = not wants_gpu(settings) and _is_gpu_listed()
    return nullcontext() if keeps_gpu else serving(settings)


@contextmanager
def serving(settings: Settings, *, simulate: bool = False) -> Iterator[None]:
    """Serve requests for CUDA: with the real GPU if the settings ask for it, else on the CPU."""
    if simulation.is_running():
        yield
        return
    if is_real_gpu(settings, simulated=simulate):
        with selected(settings):
            yield
        return
    with ExitStack() as stack:
        if not wants_gpu(settings) and _is_gpu_listed():
            is_available = _hidden_from_project(has_gpu, False)
            device_count = _hidden_from_project(_real_device_count, 0)
            stack.enter_context(patched(torch.cuda, "is_available", is_available))
            stack.enter_context(patched(torch.cuda, "device_count", device_count))
        stack.enter_context(simulation.running(claims_gpu=wants_gpu(settings)))
        yield


def _hidden_from_project(ask: Callable[[], int], absent: int) -> Callable[[], int]:
    """A query for a run on the CPU: the user's code sees no GPU, but `torch.load` does."""
    return lambda: absent if is_user_file(sys._getframe(1).f_code.co_filename) else ask()


def gpu_in_use() -> str | None:
    """The real GPU that serves requests for CUDA at this moment."""
    return _selected[-1] if _selected and not simulation.is_running() else None


def following(settings: Settings, model: Any, example: Example | None) -> Settings:
    """The settings for a live model. One that is on a GPU stays, as its code may expect that."""
    gpu = None if wants_gpu(settings) else placing.gpu_of(model, example)
    return replace(settings, device=gpu) if gpu else settings


def place_model(model: Any, gpu: str | None, *, simulated: bool = False) -> None:
    """Moves a model to a real GPU, or else to the CPU, where it may seem to be on one."""
    if not isinstance(model, nn.Module):
        return
    if gpu:
        placing.move_to_gpu(model, gpu)
        return
    placing.move_to_host(model)
    if simulated:
        simulation.move_to_gpu((*model.parameters(), *model.buffers()))
