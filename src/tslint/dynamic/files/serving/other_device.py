"""Runs a saved model on the other device: a GPU, a stand-in as strict as one, or the CPU."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from typing import Any

import torch

from tslint import internals
from tslint.core import nests
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.runtime import machine
from tslint.dynamic.runtime.inputs import changed, mapped, tensors_in
from tslint.internals import torchscript
from tslint.locate import Site, error_frames, printed_frames

_AWAY = torch.device("meta")
_CLASH = "Expected all tensors to be on the same device"
_DEVICE_ERRORS = ("same device", "should be the same", "CUDA", "NVIDIA")
_MAY_MIX = ("copy_", "_pack_padded_sequence")
_INDEXING = ("index", "index_put", "index_put_", "_index_put_impl_")


@dataclass(frozen=True)
class Misplaced:
    """A run that went wrong because of where a tensor was."""

    proof: str
    frames: list[Site] | None
    """Where it raised. None if it ran, and left an output behind."""


def is_device_error(error: Exception) -> bool:
    is_about_devices = any(words in first_line(error) for words in _DEVICE_ERRORS)
    return is_about_devices and not machine.fault_in(error)


def gpu_of_program(module: torch.fx.GraphModule) -> str | None:
    """The GPU that an exported program takes its inputs on. Loading cannot move it."""
    given = [node.meta.get("val") for node in module.graph.nodes if node.op == "placeholder"]
    devices = (tensor.device for tensor in tensors_in(given))
    return next((str(device) for device in devices if device.type == "cuda"), None)


def run_elsewhere(saved: Saved, where: str | None) -> Misplaced | None:
    """Runs on a real device, or for None on the stand-in. Errors not of device are raised."""
    simulated = where is None
    device = _AWAY if where is None else torch.device(where)
    move: Callable[[torch.Tensor], Any] = _Away if simulated else lambda tensor: tensor.to(device)
    if saved.format == "pt2":
        model: Any = _Program(saved.load().loaded, move)
    elif simulated:
        model = torchscript.with_tensors_changed(saved.load().loaded, move)
    else:
        model = replace(saved, device=str(device)).load().loaded
    given = changed(saved.placed(), move)
    here, there = ("CPU", "GPU") if where == "cpu" else ("GPU", "CPU")
    where = "on a simulated GPU" if simulated else f"on the {here}"
    stand_in = _StandIn()
    mode = stand_in if simulated else nullcontext()
    try:
        with saved.seeded(), torchscript.unoptimised(), mode:
            outputs = tensors_in(model(*given.args, **given.kwargs))
    except RuntimeError as error:
        if not (stand_in.clash or is_device_error(error)):
            raise
        frames = model.frames if saved.format == "pt2" else error_frames(str(error))
        return Misplaced(f"{where} it raises: {stand_in.clash or first_line(error)}", frames)
    if any(output.dim() and output.device.type != device.type for output in outputs):
        return Misplaced(f"{where} it returns a tensor on the {there}", None)
    return None


class _Program(torch.fx.Interpreter):
    """An exported program with its tensors moved, which knows the line that it is running."""

    def __init__(self, module: Any, move: Callable[[torch.Tensor], Any]) -> None:
        super().__init__(module)
        self.frames: list[Site] = []
        self._move = move

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.run(*nests.leaves((args, kwargs)), enable_io_processing=False)

    def run_node(self, n: torch.fx.Node) -> Any:
        self.frames = printed_frames(n.meta.get("stack_trace", ""))
        # The audit says once that the program asserts its device. That must not hide the pins.
        if "_assert_tensor_metadata" in str(n.target):
            return None
        result = super().run_node(n)
        return mapped(result, self._move) if n.op == "get_attr" else result


class _Away(torch.Tensor):
    """A tensor that says that it is on another device, and keeps its values on the CPU."""

    held: torch.Tensor
    __torch_function__ = internals.NO_TORCH_FUNCTION

    def __new__(cls, held: torch.Tensor) -> "_Away":
        away = internals.wrapper(cls, held, _AWAY)
        away.held = held
        return away

    @classmethod
    def __torch_dispatch__(cls, *_: Any, **__: Any) -> Any:
        return NotImplemented


class _StandIn(internals.TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.clash = ""
        """The error of a clash, kept since TorchScript drops the text of a Python exception."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = dict(kwargs or {})
        name, asked = func.overloadpacket.__name__, kwargs.get("device")
        operands = tensors_in((args, kwargs))
        any_away = any(map(_is_away, operands))
        if name in _INDEXING and _is_away(args[0]):
            operands = tensors_in(args[2:])
        if any_away and name not in _MAY_MIX and any(t.dim() and not _is_away(t) for t in operands):
            self.clash = f"{_CLASH}, but `{name}` was given one on the CPU"
            raise RuntimeError(self.clash)
        if asked is not None:
            kwargs["device"] = torch.device("cpu")
        held, named = mapped((args, kwargs), lambda t: getattr(t, "held", t))
        result = func(*held, **named)
        if held and result is held[0] and name.endswith("_") and result.shape == args[0].shape:
            return args[0]
        if any_away and name == "_pack_padded_sequence":
            return _Away(result[0]), result[1]
        if any_away if asked is None else asked.type != "cpu":
            return mapped(result, _Away)
        return result


def _is_away(tensor: torch.Tensor) -> bool:
    return isinstance(tensor, _Away)
