"""The device that models run on: the CPU, a real GPU, or else the simulated one."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

from tslint import internals
from tslint.core.patching import patched
from tslint.core.settings import Settings
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.runtime import screening, simulation
from tslint.locate import is_user_file

_real_is_available = torch.cuda.is_available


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
            stack.enter_context(patched(torch.cuda, "is_available", _hidden_from_project))
        stack.enter_context(simulation.running(claims_gpu=wants_gpu(settings)))
        yield


def _hidden_from_project() -> bool:
    """`is_available` for a CPU run: false for the user's code, but true for `torch.load`."""
    return not is_user_file(sys._getframe(1).f_code.co_filename) and has_gpu()


def place_model(model: Any, settings: Settings, *, simulated: bool) -> None:
    if not isinstance(model, nn.Module):
        return
    if simulated:
        simulation.move_to_gpu((*model.parameters(), *model.buffers()))
    if is_real_gpu(settings, simulated=simulated):
        nn.Module.to(model, torch.device(settings.device))
    elif any(tensor.is_cuda for tensor in (*model.parameters(), *model.buffers())):
        nn.Module.cpu(model)


def place_tensor(tensor: Tensor, settings: Settings, *, simulated: bool) -> Tensor:
    """Copy a tensor to the device of the run."""
    with internals.without_modes():
        return tensor.detach().to("cpu" if simulated else settings.device, copy=True)
