"""An OpenVINO model: an `.xml` file, with its weights in a `.bin` file beside it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

import torch

from tslint.audit.ports import AxisSize, Port
from tslint.core.settings import DimBounds
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.targets.lowered.runtime import NativeArtifact
from tslint.dynamic.targets.lowered.worker import NativeError, Session
from tslint.dynamic.targets.openvino import session

_KINDS = {"f": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_PREAMBLE = re.compile(r"Exception from |Check '.*' failed at |While validating |FrontEnd API")
_PACKED = ("i8", "u8", "i4", "u4", "nf4")


@dataclass(eq=False)
class OpenVinoArtifact(NativeArtifact):
    exact: bool = True

    def opener(self) -> Callable[[], Session]:
        return partial(session.opened, self.path, torch.get_num_threads(), exact=self.exact)

    def _ask(self, inputs: Sequence[torch.Tensor], on_host: frozenset[int]) -> list[torch.Tensor]:
        return list(map(_tensor, self.loaded(list(map(_array, inputs)))))

    @staticmethod
    def readable(failure: NativeError) -> str:
        return without_preamble(str(failure))

    @classmethod
    def interface(cls, path: Path) -> Interface:
        model, limits = _read(path), dict[str, DimBounds]()
        inputs = [_port(f"input{n}", each, limits) for n, each in enumerate(model.inputs)]
        outputs = [_port(f"output{n}", each, {}) for n, each in enumerate(model.outputs)]
        return Interface(tuple(inputs), tuple(outputs), limits, marks_fixed_axes=False)

    @classmethod
    def companions(cls, path: Path) -> list[Path]:
        return list(filter(Path.exists, [path.with_suffix(".bin")]))

    def weights(self) -> Iterator[Any]:
        constants = (each for each in self._constants() if _type_of(each) in ("f32", "f64"))
        return (torch.from_numpy(each.data.copy()) for each in constants)

    def number_types(self) -> set[str]:
        types = {_type_of(each) for each in self._constants() if each.get_byte_size() > 2}
        return {"int8" if name in _PACKED else dtype_name(name) for name in types}

    def _constants(self) -> list[Any]:
        return [op for op in _read(self.path).get_ops() if op.get_type_name() == "Constant"]


def _array(tensor: torch.Tensor) -> session.Array:
    is_bfloat16 = tensor.dtype == torch.bfloat16
    return session.Array(
        (tensor.view(torch.float16) if is_bfloat16 else tensor).numpy(), is_bfloat16
    )


def _tensor(array: session.Array) -> torch.Tensor:
    tensor = torch.from_numpy(array.data)
    return tensor.view(torch.bfloat16) if array.is_bfloat16 else tensor


def without_preamble(text: str) -> str:
    """An error's text without the C++ files that it has passed through."""
    lines = [line for line in text.splitlines() if line.strip() and not _PREAMBLE.match(line)]
    return " ".join(" ".join(lines).split()) or text


def dtype_name(short: str) -> str:
    """Torch's name for one of OpenVINO's types: `float32` for `f32`."""
    named = re.sub(r"^(bf|f|i|u)(?=\d)", lambda kind: _KINDS[kind[0]], short)
    return "bool" if short == "boolean" else named


def _type_of(value: Any) -> str:
    return str(value.get_element_type().get_type_name())


def _read(path: Path) -> Any:
    return import_module("openvino").Core().read_model(path)


def _port(number: str, value: Any, limits: dict[str, DimBounds]) -> Port:
    name, shape = min(value.names, key=_is_made_up, default=number), value.partial_shape

    def axis(index: int, size: Any) -> AxisSize:
        if size.is_static:
            return int(size.get_length())
        if size.max_length < 0 and size.min_length < 2:
            return None
        symbol = f"{name}[{index}]"
        limits[symbol] = DimBounds(size.min_length or None, max(size.max_length, 0) or None)
        return symbol

    axes = None if shape.rank.is_dynamic else tuple(axis(*each) for each in enumerate(shape))
    return Port(name, dtype_name(_type_of(value)), axes)


def _is_made_up(name: str) -> tuple[bool, str]:
    return not name.isidentifier(), name
