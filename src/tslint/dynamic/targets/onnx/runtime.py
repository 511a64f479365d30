"""Loads and runs a saved ONNX model, and looks inside it."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import onnx
import onnx_ir as ir
import torch
from torch import Tensor

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.onnx.external_data import data_files
from tslint.audit.onnx.loading import open_session
from tslint.audit.onnx.nodes import all_nodes, all_tensors
from tslint.audit.onnx.reader import dtype_name, read_model
from tslint.core.patching import quiet
from tslint.dynamic.records.artifact import Artifact, Decision, Interface, NoiseKind
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare
from tslint.dynamic.targets.onnx import noise

_COMPARISONS = ("Greater", "GreaterOrEqual", "Less", "LessOrEqual", "Equal")
_CASTS = ("Cast", "CastLike")
_DECIDING = frozenset(
    {
        *("TopK", "ArgMax", "ArgMin", "Hardmax", "NonMaxSuppression", "NonZero", "MaxPool"),
        *_COMPARISONS,
        *("Round", "Floor", "Ceil", "Sign", "Mod", "Cast", "QuantizeLinear"),
    }
)
_QUANTISED = re.compile(r"[qQ]uantize|Integer|^Q[A-Z]|NBits")


@dataclass(eq=False)
class OnnxArtifact(Artifact):
    """Looks inside the file through copies in memory. The file itself is never changed."""

    _copies: dict[tuple[object, ...], Any] = field(default_factory=dict, init=False)
    _noise_kinds: Sequence[NoiseKind] | None = field(default=None, init=False)
    _dropouts: Sequence[str] = field(default=(), init=False)
    _deciding: list[tuple[list[str], str]] = field(default_factory=list, init=False)
    """For each node whose result jumps, such as a top-k: the names of its operands and indices."""

    def close(self) -> None:
        super().close()
        self._copies.clear()

    def noise_kinds(self) -> Sequence[NoiseKind] | None:
        return self._noise_kinds

    def lost_dropouts(self) -> Sequence[bool]:
        if not self._dropouts:
            return ()
        with TemporaryDirectory(prefix="tslint-") as folder:
            open_session(self.path, optimised_to=(path := Path(folder, "optimised.onnx")))
            kept = noise.dropouts(ir.load(path))
        # The runtime may rename what it keeps.
        return [name not in kept and len(kept) < len(self._dropouts) for name in self._dropouts]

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
        graph = ir.load(self.path).graph
        values = (*(value for node in graph for value in node.outputs), *graph.inputs)
        return list(self._values(example, [each.name for each in values if each.name]).values())

    @classmethod
    def interface(cls, path: Path) -> Interface:
        """Raises `UnreadableArchiveError` for a file that no runtime may be given."""
        model = read_model(path)
        for data in data_files(model):
            if data.fault:
                cause = f"needs the external data `{data.location}`, which {data.fault}"
                raise UnreadableArchiveError(cause, data.cure)
        graph = model.proto.graph
        # Only the legacy exporter names a node after its module's path, or a graph `torch_jit`.
        is_traced = graph.name.startswith(("torch_jit", "torch-jit")) or any(
            node.name.startswith("/") for node in graph.node
        )
        opset = next((each.version for each in model.proto.opset_import if not each.domain), None)
        options = {"dynamo": not is_traced, "opset_version": opset}
        return Interface(model.inputs, model.outputs, options=options)

    @classmethod
    def companions(cls, path: Path) -> list[Path]:
        return [
            path.parent / data.location for data in data_files(read_model(path)) if not data.fault
        ]

    def weights(self) -> Iterator[Tensor]:
        for tensor in all_tensors(read_model(self.path).proto):
            copy = onnx.TensorProto()  # External data is read into it, and so is freed with it.
            copy.CopyFrom(tensor)
            with suppress(TypeError, ValueError, onnx.checker.ValidationError):
                yield torch.tensor(onnx.numpy_helper.to_array(copy, str(self.path.parent)))

    def thresholds(self) -> Iterator[float]:
        for node in ir.load(self.path).graph.all_nodes():
            for value in node.inputs if node.op_type in _COMPARISONS else ():
                # The exporters cast a Python number to the type of what it is compared with.
                while value and (maker := value.producer()) and maker.op_type in _CASTS:
                    value = maker.inputs[0]
                tensor = ir.convenience.get_const_tensor(value) if value else None
                if tensor is not None and tensor.size == 1 and not tensor.dtype.is_string():
                    yield float(tensor.numpy().item())

    def is_calibrated(self) -> bool:
        nodes = all_nodes(read_model(self.path).proto)
        return any(node.op_type == "QuantizeLinear" for node in nodes)

    def number_types(self) -> set[str]:
        proto = read_model(self.path).proto
        types = (dtype_name(tensor.data_type) for tensor in all_tensors(proto) if tensor.dims)
        is_quantised = any(_QUANTISED.search(node.op_type) for node in all_nodes(proto))
        return {name for name in types if "float" in name} | ({"int8"} if is_quantised else set())

    def _read(self) -> Any:
        session, model = session_for(self.path), ir.load(self.path)
        self._copies.clear()
        self._noise_kinds = noise.sources(model)
        self._dropouts = noise.dropouts(model)
        self._deciding = [
            (_names(node.inputs[:2]), _names(node.outputs)[1] if node.op_type == "TopK" else "")
            for node in filter(_decides, model.graph)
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
        key = (bool(self.noise), *outputs)
        if key not in self._copies:
            model = ir.load(self.path)
            if self.noise:
                noise.take_as_inputs(model)
            named = ir.convenience.create_value_mapping(model.graph, include_subgraphs=False)
            model.graph.outputs.extend(named[n] for n in outputs if not named[n].is_graph_output())
            self._copies[key] = session_for(self.path, model)
        return self._copies[key]


def _decides(node: ir.Node) -> bool:
    if node.op_type == "Cast":
        return not ir.DataType(node.attributes["to"].as_int()).is_floating_point()
    return node.op_type in _DECIDING and (node.op_type != "MaxPool" or len(node.outputs) > 1)


def _names(values: Iterable[ir.Value | None]) -> list[str]:
    return [(value.name or "") if value else "" for value in values]


def input_names(arguments: Sequence[Tensor]) -> list[str]:
    return [f"input_{number}" for number in range(len(arguments))]


def _readable(text: str) -> str:
    """ONNX Runtime's message without its C++ paths and signatures."""
    node = re.search(r"while running (\w+) node", text)
    said = re.split(r"was false\.|\) const|Status Message:| : [A-Z_]+ : ", text.strip())[-1]
    return (f"in {node[1]}, " if node else "") + " ".join(said.split())


def session_for(path: Path, changed: ir.Model | None = None) -> Any:
    """A session for the file, or for a changed copy whose weights still lie beside the file."""
    if changed is None:
        return open_session(path, torch.get_num_threads())
    with quiet():  # It warns of each value that has no type.
        data = ir.to_proto(changed).SerializeToString()
    return open_session(data, torch.get_num_threads(), beside=path)
