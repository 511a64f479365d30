"""An AOTInductor package. What it takes is read from the C++ source that it carries."""

import re
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch

from tslint.audit.ports import AxisSize, Port
from tslint.core.settings import DimBounds
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.targets.aoti import session
from tslint.dynamic.targets.lowered.runtime import NativeArtifact
from tslint.dynamic.targets.lowered.torch_session import with_torch
from tslint.dynamic.targets.lowered.worker import NativeError, Session

_CHECK = re.compile(r"^AOTI_NOINLINE static void check_input_\d+\(.*?^}", re.MULTILINE | re.DOTALL)
_LOGGED = re.compile(r"(?:Exception in aoti_torch|^Error): (.+)", re.MULTILINE)


class PackageArtifact(NativeArtifact):
    def opener(self) -> Callable[[], Session]:
        checks = enumerate(_CHECK.findall(_source(self.path)))
        channels_last = [number for number, check in checks if _is_channels_last(check)]
        return with_torch(partial(session.opened, self.path, channels_last))

    def _ask(self, inputs: Sequence[Any], on_host: frozenset[int]) -> Any:
        return self.loaded([torch.get_rng_state(), on_host, *inputs])

    @staticmethod
    def readable(failure: NativeError) -> str:
        """The cause from the runtime's log, as its errors say only that a call failed."""
        cause = _LOGGED.search(failure.log)
        return cause[1] if cause else str(failure)

    @classmethod
    def interface(cls, path: Path) -> Interface | None:
        limits: dict[str, DimBounds] = {}
        checks = enumerate(_CHECK.findall(_source(path)))
        ports = tuple(_port(f"input{number}", check, limits) for number, check in checks)
        return Interface(ports, (), limits) if ports else None

    def number_types(self) -> set[str]:
        kept = r"constants_info_\[\d+\]\.dtype = \w*?dtype_(\w+)"
        return set(re.findall(kept, _source(self.path)))


def _source(path: Path) -> str:
    with zipfile.ZipFile(path) as package:
        names = (name for name in package.namelist() if name.endswith(".wrapper.cpp"))
        return "".join(package.read(name).decode() for name in names if "/model/" in name)


def _numbers(pattern: str, check: str) -> dict[int, int]:
    return {int(found["axis"]): int(found["n"]) for found in re.finditer(pattern, check)}


def _strides(check: str) -> dict[int, int]:
    return _numbers(r"if \((?P<n>\d+) != \w+_stride\[(?P<axis>\d+)\]", check)


def _is_channels_last(check: str) -> bool:
    strides = _strides(check)
    return strides.get(1) == 1 and max(strides) >= 3 and strides[max(strides)] > 1


def _port(name: str, check: str, limits: dict[str, DimBounds]) -> Port:
    """An input's shape and dtype, from the C++ that `AOTI_RUNTIME_CHECK_INPUTS` would run."""
    fixed = _numbers(r"if \((?P<n>\d+) != \w+_size\[(?P<axis>\d+)\]", check)
    highest = _numbers(r"_size\[(?P<axis>\d+)\] > (?P<n>\d+)", check)
    rank = 1 + max(map(int, re.findall(r"_(?:size|stride)\[(\d+)\]", check)), default=-1)
    axes: list[AxisSize] = [fixed.get(axis, f"{name}[{axis}]") for axis in range(rank)]
    limits |= {f"{name}[{axis}]": DimBounds(max=size) for axis, size in highest.items()}
    (dtype,) = re.findall(r"expected_dtype = \w*?dtype_(\w+)", check)
    return Port(name, dtype, tuple(axes))
