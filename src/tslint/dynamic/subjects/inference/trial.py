"""Runs a model eagerly on a guess, and notes how far it came and what stopped it."""

import os
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch.overrides import TorchFunctionMode

from tslint import internals
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.inputs import operands, tensors_in
from tslint.dynamic.runtime.labels import Labels
from tslint.dynamic.runtime.machine import lacks_cuda
from tslint.dynamic.runtime.placing import is_clash

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_MOST_CALLS = 200_000


@dataclass
class InputTrial:
    error: BaseException | None = None
    output: Any = None
    sites: set[object] = field(default_factory=set)
    """The distinct operations that succeeded."""
    suspects: frozenset[int] = frozenset()
    """The arguments that led to the last operation."""
    misfit: tuple[int, int] | None = None
    """The size that the failed layer got, and the one that it takes."""
    table: int | None = None
    """The rows of the embedding that failed."""
    is_unbatched: bool = False
    """Whether the model ran only because a layer took the batch for something else."""
    used_weights: bool = False
    is_idle: bool = False
    """Whether no layer ran and no tensor came out, as when a tensor passes for a dict."""
    work: int = 0

    @property
    def is_done(self) -> bool:
        """Whether the model took the input. A device error counts: the examination will name it."""
        if self.error:
            return lacks_cuda(self.error) or is_clash(self.error)
        return not (self.is_unbatched or self.is_idle)


class _Watch(TorchFunctionMode):
    def __init__(self, trial: InputTrial, arguments: Iterable[Any]) -> None:
        super().__init__()
        self._trial = trial
        self._calls = 0
        self._origins: Labels[frozenset[int]] = Labels()
        self._ranks = {}
        for index, argument in enumerate(arguments):
            for tensor in tensors_in(argument):
                self._origins.set(tensor, frozenset({index}))
                self._ranks[index] = tensor.dim()

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self._calls += 1
        if self._calls > _MOST_CALLS:
            raise RuntimeError("the model does not come to an end on this input")
        trial, caller, name = self._trial, sys._getframe(1), getattr(func, "__name__", "")
        tensors = operands((*args, *(kwargs or {}).values()))
        origins = frozenset[int]().union(*(self._origins.get(each) or () for each in tensors))
        trial.suspects = origins or trial.suspects
        try:
            result = func(*args, **(kwargs or {}))
        except Exception:
            trial.misfit = _misfit(name, args)
            trial.table = len(tensors[1]) if "embedding" in name and len(tensors) > 1 else None
            raise
        weight = next((id(each) for each in tensors if isinstance(each, torch.nn.Parameter)), None)
        trial.used_weights |= weight is not None
        trial.sites.add((caller.f_code, caller.f_lasti, weight))
        for tensor in operands((result,)):
            self._origins.set(tensor, origins)
            trial.work += tensor.numel()
        if origins:
            rank = max(self._ranks[index] for index in origins)
            trial.is_unbatched |= rank < _rank_needed(name, args, kwargs or {}, tensors[0])
        return result


def _rank_needed(name: str, args: Any, kwargs: Mapping[str, Any], tensor: torch.Tensor) -> int:
    """The rank that this call shows to be missing, else 0."""
    if not tensor.is_floating_point():
        return 0
    needed = 3 if name == "multi_head_attention_forward" else 0
    if name[-2:] in ("1d", "2d", "3d") and ("conv" in name or "pool" in name):
        needed = int(name[-2]) + 2
    elif name in ("transpose", "size", "mean", "sum", "cumsum", "softmax", "unfold"):
        axes = [axis for axis in (*args[1:3], kwargs.get("dim")) if type(axis) is int]
        needed = max((1 - axis for axis in axes if axis < -1), default=0)
    elif name in _RECURRENT and tensor.dim() == 3 and 1 in tensor.shape[:2]:
        return 3  # The layer has put in a batch of its own.
    return needed if tensor.dim() < needed else 0


def _misfit(name: str, args: Any) -> tuple[int, int] | None:
    try:
        if name == "linear":
            return args[0].shape[-1], args[1].shape[-1]
        if name == "layer_norm":
            return args[0].shape[-1], args[1][-1]
        if name.startswith("conv") and args[0].dim() == args[1].dim():
            wanted = len(args[1]) if "transpose" in name else args[1].shape[1] * args[6]
            return (args[0].shape[1], wanted) if args[0].shape[1] != wanted else None
    except (IndexError, AttributeError, TypeError):
        pass
    return None


def attempt(model: torch.nn.Module, call: Callable[..., Any], example: Example) -> InputTrial:
    trial = InputTrial()
    watch = _Watch(trial, (*example.args, *example.kwargs.values()))
    with (
        _state_kept(model),
        torch.no_grad(),
        warnings.catch_warnings(),
        Path(os.devnull).open("w") as nowhere,
        redirect_stdout(nowhere),
    ):
        warnings.simplefilter("ignore")
        try:
            with watch:
                trial.output = call(*example.args, **example.kwargs)
        except (Exception, SystemExit) as error:
            trial.error = error
    if not (trial.error or trial.used_weights or tensors_in(trial.output)):
        trial.is_idle = next(model.parameters(), None) is not None
    return trial


@contextmanager
def _state_kept(model: torch.nn.Module) -> Iterator[None]:
    """Restores the model's attributes: a cache from a wrong guess would fail the right one."""
    modules = (each for each in model.modules() if not isinstance(each, torch.jit.ScriptModule))
    tables = [table for each in modules for table in (vars(each), *internals.registries(each))]
    saved = [dict(table) for table in tables]
    try:
        yield
    finally:
        for table, before in zip(tables, saved, strict=True):
            if "_initialize_hook" not in before:  # A lazy layer cannot go back.
                table.clear()
                table.update(before)
