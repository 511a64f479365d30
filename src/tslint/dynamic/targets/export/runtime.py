"""Runs a saved exported program in Python, where its guards are checked."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import torch

from tslint import internals
from tslint.audit.ports import Port
from tslint.core.patching import quiet
from tslint.core.settings import DimBounds
from tslint.dynamic.records.artifact import COMPARISONS, Artifact, Interface
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.device import has_gpu
from tslint.dynamic.runtime.inputs import tensors_in

_NEEDS_A_GPU = (
    "No CUDA GPUs are here for its weights; check it on one, or save it after `move_to_device_pass`"
)


class ProgramArtifact(Artifact):
    def _read(self) -> Any:
        with quiet():
            program = _loaded(self.path)
            if self.device and not _is_on(program, self.device):
                from torch.export.passes import move_to_device_pass

                program = move_to_device_pass(program, self.device)
            return program.module()

    def _call(self, given: Example) -> Any:
        output = super()._call(given)
        # torch 2.8 keeps as a constant the placeholder of what it could not follow.
        if any(map(internals.is_fake, tensors_in(output))):
            raise RuntimeError("its output is a fake tensor, which has no values")
        return output

    @classmethod
    def interface(cls, path: Path) -> Interface:
        program = _loaded(path)
        values = {n.name: n.meta.get("val") for n in program.graph.find_nodes(op="placeholder")}
        specs = program.graph_signature.input_specs
        arguments = [spec.arg for spec in specs if spec.kind.name == "USER_INPUT"]
        tensors = {a.name: v for a in arguments if torch.is_tensor(v := values.get(a.name))}
        # None stands for a tensor, or is a constant itself.
        slots = [(a.name in tensors, _constant(a, values.get(a.name))) for a in arguments]
        layout = program.call_spec.in_spec

        def pack(given: Sequence[Any]) -> Example:
            supply = iter(given)
            leaves = [next(supply) if is_tensor else value for is_tensor, value in slots]
            return Example(*layout.unflatten(leaves))

        ranges = program.range_constraints
        limits = {str(size): _bounds(size, extent) for size, extent in ranges.items()}
        return Interface(tuple(map(_port, tensors, tensors.values())), (), limits, pack)

    def thresholds(self) -> Iterator[float]:
        for node in self.loaded.graph.nodes:
            if getattr(node.target, "__name__", "").partition(".")[0] in COMPARISONS:
                yield from (each for each in node.args if isinstance(each, int | float))

    def is_calibrated(self) -> bool:
        targets = (str(node.target) for node in self.loaded.graph.nodes)
        return any(each.endswith(".quantize_per_tensor.default") for each in targets)

    def number_types(self) -> set[str]:
        is_quantised = any("quantize" in str(node.target) for node in self.loaded.graph.nodes)
        return super().number_types() | ({"int8"} if is_quantised else set())


def _loaded(path: Path) -> Any:
    try:
        with quiet():
            return torch.export.load(path)
    except RuntimeError:  # Torch only logs the cause.
        if has_gpu() or not _holds_gpu_weights(path):
            raise
    raise RuntimeError(_NEEDS_A_GPU)


def _holds_gpu_weights(path: Path) -> bool:
    with suppress(BadZipFile), ZipFile(path) as archive:
        tables = (name for name in archive.namelist() if name.endswith("_config.json"))
        return any(b'"type": "cuda"' in archive.read(name) for name in tables)
    return False


def _is_on(program: Any, device: str) -> bool:
    """Whether it needs no move. On a GPU, it may take some inputs on the CPU."""
    places, wanted = {each.device for each in _tensors(program)}, torch.empty(0, device=device)
    return places <= {wanted.device} or (wanted.is_cuda and wanted.device in places)


def _tensors(program: Any) -> Iterator[torch.Tensor]:
    values = (node.meta.get("val") for node in program.graph.find_nodes(op="placeholder"))
    return (value for value in values if isinstance(value, torch.Tensor))


def _constant(argument: Any, value: Any) -> Any:
    """The value that an input which is no tensor had at the export."""
    return getattr(getattr(value, "node", None), "hint", getattr(argument, "value", None))


def _port(name: str, tensor: torch.Tensor) -> Port:
    axes = tuple(int(text) if text.isdigit() else text for text in map(str, tensor.shape))
    return Port(name, str(tensor.dtype).removeprefix("torch."), axes)


def _bounds(size: Any, extent: Any) -> DimBounds:
    """The sizes that a symbolic axis takes. A lower end of 2 is torch's way to say none."""
    low, high = (int(end) if end.is_Integer else None for end in (extent.lower, extent.upper))
    step = max((int(size.coeff(symbol)) for symbol in size.free_symbols), default=1)
    is_limit = low is not None and (low > 2 or low % step != 0)  # As the 1 of `2*half + 1`.
    return DimBounds(low if is_limit else None, high, step if step > 1 else None)
