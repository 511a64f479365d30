"""Loads and runs a saved ONNX model, and looks inside it. The onnx packages are optional."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tslint.catalogue.export import EXPORT_FAILURE
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Artifact, Decision, Interface, NoiseKind
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare

_DECIDING = frozenset(
    {
        *("TopK", "ArgMax", "ArgMin", "Hardmax", "NonMaxSuppression", "NonZero", "MaxPool"),
        *("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal"),
        *("Round", "Floor", "Ceil", "Sign", "Mod", "Cast", "QuantizeLinear"),
    }
)
_FLOAT_TYPES = (1, 10, 11, 16)
"""ONNX's numbers for float32, float16, float64 and bfloat16."""


@dataclass(eq=False)
class OnnxArtifact(Artifact):
    """Looks inside the file through copies in memory. The file itself is never changed."""

    _copies: dict[tuple[object, ...], Any] = field(default_factory=dict, init=False)
    _noise_kinds: Sequence[NoiseKind] | None = field(default=None, init=False)
    _deciding: list[tuple[list[str], str]] = field(default_factory=list, init=False)
    """Of each node whose result jumps, the names of its operands and of its indices."""

    def close(self) -> None:
        super().close()
        self._copies.clear()

    def noise_kinds(self) -> Sequence[NoiseKind] | None:
        return self._noise_kinds

    def decisions(self, example: Example) -> Sequence[Decision] | None:
        names = {name for operands, order in self._deciding for name in (*operands, order) if name}
        try:
            values = self._values(example, sorted(names)) if names else {}
        except Exception:
            return None
        return [
            Decision([values[name] for name in operands if name in values], values.get(order))
            for operands, order in self._deciding
        ]

    def all_values(self, example: Example) -> list[Tensor]:
        """What each node of the main graph returns, and the inputs."""
        graph = _read(self.path).graph
        names = [name for node in graph.node for name in node.output if name]
        return list(self._values(example, [*names, *(each.name for each in graph.input)]).values())

    @classmethod
    def interface(cls, path: Path) -> Interface:
        from tslint.dynamic.targets.onnx import contents

        return contents.interface(path)

    @classmethod
    def companions(cls, path: Path) -> list[Path]:
        from tslint.dynamic.targets.onnx import contents

        return list(contents.companions(path))

    def weights(self) -> Iterator[Tensor]:
        from tslint.dynamic.targets.onnx import contents

        return contents.weights(self.path)

    def number_types(self) -> set[str]:
        from tslint.dynamic.targets.onnx import contents

        return set(contents.number_types(self.path))

    def _read(self) -> Any:
        from tslint.dynamic.targets.onnx import noise

        session, model = session_for(self.path), _read(self.path)
        self._copies.clear()
        self._noise_kinds = noise.sources(model)
        self._deciding = [
            (list(node.input[:2]), node.output[1] if node.op_type == "TopK" else "")
            for node in model.graph.node
            if _decides(node)
        ]
        return session

    def _call(self, given: Example) -> Any:
        return self._run(self._copy(()) if self.noise else self.loaded, given, None)

    def _values(self, example: Example, names: Sequence[str]) -> dict[str, Tensor]:
        results = self._run(self._copy(names), self.arrange(example), names)
        pairs = zip(names, results, strict=True)
        found = ((name, compare.leaves(each)) for name, each in pairs if not isinstance(each, list))
        return {name: leaves[0] for name, leaves in found if leaves}

    def _run(self, session: Any, given: Example, names: Sequence[str] | None) -> list[Any]:
        from tslint.dynamic.targets.onnx import noise

        feed = self._feed(given)
        for number, numbers in enumerate(self.noise):
            feed[noise.input_name(number)] = numbers.numpy() if len(numbers) else [0.0]
        try:
            return list(session.run(names, feed))
        except Exception as error:
            raise RuntimeError(_readable(str(error))) from error

    def _feed(self, given: Example) -> dict[str, Any]:
        taken = [item.name for item in self.loaded.get_inputs()]
        # An exporter may drop inputs that nothing reads. Only the names then tell which are left.
        names = taken if len(taken) == len(given.args) else input_names(given.args)
        tensors = dict(zip(names, given.args, strict=True))
        return {name: tensors[name].numpy(force=True) for name in taken}

    def _copy(self, outputs: Sequence[str]) -> Any:
        """A session that returns these values too, and takes `noise` if there is any."""
        from tslint.dynamic.targets.onnx import noise

        key = (bool(self.noise), *outputs)
        if key not in self._copies:
            model, onnx = _read(self.path), import_module("onnx")
            if self.noise:
                noise.take_as_inputs(model)
            known = {output.name for output in model.graph.output}
            model.graph.output.extend(
                onnx.ValueInfoProto(name=name) for name in outputs if name not in known
            )
            self._copies[key] = session_for(self.path, model.SerializeToString())
        return self._copies[key]


def _decides(node: Any) -> bool:
    if node.op_type == "Cast":
        return not any(each.name == "to" and each.i in _FLOAT_TYPES for each in node.attribute)
    return node.op_type in _DECIDING and (node.op_type != "MaxPool" or len(node.output) > 1)


def input_names(arguments: Sequence[Tensor]) -> list[str]:
    return [f"input_{number}" for number in range(len(arguments))]


def newest_opset() -> int:
    return int(import_module("onnx.defs").onnx_opset_version())


def opset_of(path: Path) -> int:
    return int(next(item.version for item in _read(path).opset_import if not item.domain))


def wrong_opset(bench: Bench, wanted: int, written: int) -> Fault:
    return Fault(
        EXPORT_FAILURE.code,
        bench.entry_span,
        f"the model cannot be converted to opset {wanted}",
        f"asked for opset {wanted}, `torch.onnx.export` writes opset {written}",
        help=f"use opset {written}, or the legacy exporter (`onnx-legacy`)",
    )


def _readable(text: str) -> str:
    """ONNX Runtime's message without its C++ paths and signatures."""
    node = re.search(r"while running (\w+) node", text)
    said = re.split(r"was false\.|\) const|Status Message:| : [A-Z_]+ : ", text.strip())[-1]
    return (f"in {node[1]}, " if node else "") + " ".join(said.split())


def _read(path: Path) -> Any:
    return import_module("onnx").load(path, load_external_data=False)


def session_for(path: Path, changed: bytes | None = None) -> Any:
    """For the file, or for a changed copy of it, whose weights may still lie beside the file."""
    from tslint.audit.onnx.loading import open_session

    return open_session(changed or path, torch.get_num_threads(), beside=path if changed else None)
