"""Loads and runs a saved ONNX model, and looks inside it. The onnx packages are optional."""

import re
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tslint.catalogue.export import EXPORT_FAILURE
from tslint.core.finding import Span
from tslint.dynamic.artifact import Artifact
from tslint.dynamic.probing import compare
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.results import Fault
from tslint.dynamic.subject import Example
from tslint.dynamic.targets.program.errors import gist, stack_spans

_NODE_NAME = re.compile(r"(?:[Nn]ame:? ?'|[Nn]ode:? ?\()([^')]+)")


class OnnxArtifact(Artifact):
    def _read(self) -> Any:
        return _session(self.path)

    def _call(self, given: Example) -> Any:
        return run(self.loaded, given.args)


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


def load_fault(bench: Bench, path: Path, error: Exception) -> Fault:
    said, stack = gist(str(error)), _source_of_node(path, str(error))
    return Fault(
        EXPORT_FAILURE.code,
        stack[0] if stack else bench.entry_span,
        f"ONNX Runtime cannot load this: {said}",
        f"`onnxruntime.InferenceSession` raises {type(error).__name__}: {said}",
        callers=stack[1:],
    )


def run(session: Any, arguments: Sequence[Tensor]) -> list[Any]:
    taken = [item.name for item in session.get_inputs()]
    # An exporter may drop inputs that nothing reads. Only the names then tell which are left.
    names = taken if len(taken) == len(arguments) else input_names(arguments)
    given = dict(zip(names, arguments, strict=True))
    feed = {name: given[name].numpy(force=True) for name in taken}
    try:
        return list(session.run(None, feed))
    except Exception as error:
        raise RuntimeError(_readable(str(error))) from error


def _readable(text: str) -> str:
    """ONNX Runtime's message without its C++ paths and signatures."""
    node = re.search(r"while running (\w+) node", text)
    said = re.split(r"was false\.|\) const|Status Message:| : [A-Z_]+ : ", text.strip())[-1]
    return (f"in {node[1]}, " if node else "") + " ".join(said.split())


def first_difference(program: Any, path: Path, arguments: Sequence[Tensor]) -> torch.fx.Node | None:
    """The first node whose result differs between the program and its translation."""
    with suppress(Exception):  # Either may reject the input, and then there is no answer here.
        translated = _all_values(path, arguments)
        for node, value in _Recorder(program.module()).values(arguments):
            if not (isinstance(value, Tensor) and node.name in translated):
                continue
            wanted, got = compare.leaves(value), compare.leaves(translated[node.name])
            if compare.difference(wanted, got, slack=10.0):
                return node
    return None


class _Recorder(torch.fx.Interpreter):
    """Runs a graph without its guards, keeping the value of every node."""

    def values(self, arguments: Sequence[Tensor]) -> list[tuple[torch.fx.Node, Any]]:
        self.garbage_collect_values = False
        with torch.no_grad():
            self.run(*arguments)
        return list(self.env.items())

    def run_node(self, n: torch.fx.Node) -> Any:
        checks = "assert" in str(n.target) or "guards" in str(n.target)
        return None if checks else super().run_node(n)


def _all_values(path: Path, arguments: Sequence[Tensor]) -> dict[str, Any]:
    """The exporter names most values after the nodes that they were translated from."""
    model, onnx = _read(path), import_module("onnx")
    known = {output.name for output in model.graph.output}
    names = (name for node in model.graph.node for name in node.output if name not in known)
    model.graph.output.extend([onnx.ValueInfoProto(name=name) for name in names if name])
    opened = path.with_name("opened.onnx")
    opened.write_bytes(model.SerializeToString())
    session = _session(opened)
    results = run(session, arguments)
    return {item.name: result for item, result in zip(session.get_outputs(), results, strict=True)}


def _source_of_node(path: Path, message: str) -> tuple[Span, ...]:
    names = _NODE_NAME.findall(message)
    for node in _read(path).graph.node:
        if node.name in names:
            notes = {note.key: note.value for note in node.metadata_props}
            return stack_spans(notes.get("pkg.torch.onnx.stack_trace", node.doc_string))
    return ()


def _read(path: Path) -> Any:
    return import_module("onnx").load(path, load_external_data=False)


def _session(path: Path) -> Any:
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # Errors reach us as exceptions.
    return runtime.InferenceSession(str(path), options, providers=["CPUExecutionProvider"])
