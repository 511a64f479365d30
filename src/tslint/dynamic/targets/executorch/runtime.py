"""An ExecuTorch program: a `.pte` file."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from tslint.audit.ports import Port
from tslint.core.patching import quiet
from tslint.core.settings import DimBounds
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.records.example import Example
from tslint.dynamic.targets.executorch import session
from tslint.dynamic.targets.lowered.runtime import NativeArtifact
from tslint.dynamic.targets.lowered.torch_session import with_torch
from tslint.dynamic.targets.lowered.worker import NativeError, Session
from tslint.internals import runtimes

_LOGGED = re.compile(r"^\[(?!cpuinfo|threadpool)[\w.]+:\d+\] (.+)", re.MULTILINE)
_CONSTANTS = ("int_val", "bool_val", "double_val", "string_val")


class ExecuTorchArtifact(NativeArtifact):
    def opener(self) -> Callable[[], Session]:
        return with_torch(partial(session.opened, self.path))

    @staticmethod
    def readable(failure: NativeError) -> str:
        """The cause from the runtime's log, as its errors are bare codes."""
        cause = _LOGGED.search(failure.log)
        return f"{cause[1].strip().rstrip('.')} ({failure})" if cause else str(failure)

    @classmethod
    def interface(cls, path: Path) -> Interface:
        plan, limits = _plan(path), dict[str, DimBounds]()
        slots = [plan.values[index].val for index in plan.inputs]
        tensors = list(filter(_is_tensor, slots))
        ports = [_port(f"input{number}", each, limits) for number, each in enumerate(tensors)]

        def pack(given: Sequence[Any]) -> Example:
            supply = iter(given)
            return Example(tuple(next(supply) if _is_tensor(s) else _constant(s) for s in slots))

        return Interface(tuple(ports), (), limits, pack, marks_fixed_axes=False)

    def number_types(self) -> set[str]:
        plan = _plan(self.path)
        tensors = (value.val for value in plan.values if _is_tensor(value.val))
        is_quantised = any("quantize" in operator.name for operator in plan.operators)
        return {_dtype(each) for each in tensors} - {"int8"} | ({"int8"} if is_quantised else set())


def _plan(path: Path) -> Any:
    return _parsed(path, path.stat().st_ctime_ns)


@lru_cache(maxsize=2)
def _parsed(path: Path, changed_at: int) -> Any:
    with quiet():
        file = runtimes.parse_pte(path.read_bytes())
    for plan in file.program.execution_plan:
        if plan.name == "forward":
            return plan
    raise ValueError("it has no method `forward`")


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "sizes")


def _constant(value: Any) -> Any:
    return next((getattr(value, name) for name in _CONSTANTS if hasattr(value, name)), None)


def _dtype(tensor: Any) -> str:
    dtype: torch.dtype = import_module("executorch.exir.tensor").get_scalar_type(tensor.scalar_type)
    return str(dtype).removeprefix("torch.")


def _port(name: str, tensor: Any, limits: dict[str, DimBounds]) -> Port:
    """An input's shape. If any axis is dynamic, the file keeps only each one's largest size."""
    if not tensor.shape_dynamism:
        return Port(name, _dtype(tensor), tuple(tensor.sizes))
    bounds = {f"{name}[{axis}]": DimBounds(max=size) for axis, size in enumerate(tensor.sizes)}
    limits |= bounds
    return Port(name, _dtype(tensor), tuple(bounds))
