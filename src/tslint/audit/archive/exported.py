"""Reads an archive that `torch.export.save` wrote."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from tslint.audit.archive.container import Container, UnreadableArchiveError
from tslint.audit.archive.contents import CORE_NAMESPACES, Contents, Dependency, NodeOrigin, Writer
from tslint.audit.archive.flow import Flow, GraphDevice, GraphTensor, merged, tensors_in
from tslint.core.torch_releases import release
from tslint.locate import printed_frames

# An exported program is loaded from Python, where `import torch` registers these as well.
_CORE = CORE_NAMESPACES | {"higher_order", "prims", "export", "inductor", "rngprims"}
_CUSTOM_CONTAINER = re.compile(r'"type": "(?!builtins\.|collections\.|torch\.)')
_OLDEST_SCHEMA, _NEWEST_SCHEMA = 5, 8
"""Major versions of the format: that of torch 2.3, and that of the newest torch that was tried."""
_Json = dict[str, Any]


def programs_in(container: Container) -> list[str]:
    # The second name is that of torch 2.7 and earlier.
    return container.names("models/", ".json") + container.names("serialized_exported_program")


def read_contents(container: Container) -> Contents:
    reader = _Reader()
    try:
        for member in programs_in(container):
            program = json.loads(container.read(member))
            reader.contents.written_by = _writer(program)
            module = program["graph_module"]
            reader.flow.leave(reader.run(module["graph"], ()))
            layouts = str([entry["signature"] for entry in module["module_call_graph"][:1]])
            reader.contents.has_custom_containers |= bool(_CUSTOM_CONTAINER.search(layouts))
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnreadableArchiveError("is damaged: its graph is malformed") from error
    reader.contents.pins += reader.flow.pinned_devices(_origin)
    return reader.contents


def _writer(program: _Json) -> Writer:
    """The torch that wrote the program. Refuses an unknown schema, which could hide a fault."""
    schema = program["schema_version"]
    major = schema if isinstance(schema, int) else schema["major"]
    writer = Writer(release(program.get("torch_version", "")))
    if major < _OLDEST_SCHEMA:
        raise UnreadableArchiveError(
            "was written by a torch before 2.3, in a format that later versions do not read",
            "export it again with a newer torch, or lint its source",
        )
    if major > _NEWEST_SCHEMA:
        raise UnreadableArchiveError(
            f"was written by {writer}, in a newer format than this version of tslint reads",
            "upgrade tslint, or lint its source",
        )
    return writer


def _origin(stack_trace: str) -> NodeOrigin:
    return NodeOrigin("export", tuple(printed_frames(stack_trace)))


class _Reader:
    def __init__(self) -> None:
        self.contents = Contents("export")
        self.flow: Flow[str] = Flow()

    def run(self, graph: _Json, operands: Sequence[GraphTensor]) -> list[GraphTensor]:
        """Follow a graph. A nested one takes the last tensors that its operator was given."""
        ranks = {name: len(meta["sizes"]) for name, meta in graph["tensor_values"].items()}
        inputs = list(_tensor_names(graph["inputs"]))
        values = {name: GraphTensor(follows=True, rank=ranks.get(name)) for name in inputs}
        values.update(zip(reversed(inputs), reversed(operands), strict=False))
        for node in graph["nodes"]:
            names = list(_tensor_names(node["outputs"]))
            results = list(tensors_in(self._apply(node, values)))
            if len(results) != len(names):
                results = [merged(results)] * len(names)
            for name, result in zip(names, results, strict=True):
                values[name] = replace(result, rank=ranks.get(name))
        return [values.get(name, GraphTensor()) for name in _tensor_names(graph["outputs"])]

    def _apply(self, node: _Json, values: dict[str, GraphTensor]) -> object:
        stack = str(node["metadata"].get("stack_trace", ""))
        arguments = [item["arg"] for item in node["inputs"]]
        operands = [self._operand(argument, values, stack) for argument in arguments]
        if not node["target"].startswith("torch.ops."):
            return None
        namespace, name = _identifiers(node["target"])[2:4]
        if namespace not in _CORE:
            self.contents.dependencies.append(Dependency(namespace, name, False, _origin(stack)))
        if name == "_assert_tensor_metadata":
            self.contents.asserts_device |= any(isinstance(item, GraphDevice) for item in operands)
        if graphs := [item["as_graph"]["graph"] for item in arguments if "as_graph" in item]:
            results = [self.run(graph, list(tensors_in(operands))) for graph in graphs]
            return [merged(choices) for choices in zip(*results, strict=False)]
        return self.flow.apply(name, operands, {}, stack)

    def _operand(self, argument: _Json, values: dict[str, GraphTensor], stack: str) -> object:
        if device := argument.get("as_device"):
            index = device.get("index")
            return GraphDevice(str(device["type"]) + ("" if index is None else f":{index}"))
        if custom := argument.get("as_custom_obj"):
            namespace, name = _identifiers(custom["class_fqn"])[-2:]
            if namespace not in _CORE:
                self.contents.dependencies.append(Dependency(namespace, name, True, _origin(stack)))
        tensors = [values.get(name, GraphTensor()) for name in _tensor_names([argument])]
        return tensors[0] if "as_tensor" in argument else tensors or None


def _identifiers(dotted: str) -> list[str]:
    """The parts of a dotted name, without characters that could steer a terminal."""
    return [re.sub(r"\W", "?", part) for part in dotted.split(".")]


def _tensor_names(arguments: list[_Json]) -> Iterator[str]:
    for argument in arguments:
        if "as_tensor" in argument:
            yield argument["as_tensor"]["name"]
        yield from (tensor["name"] for tensor in argument.get("as_tensors", ()))
        yield from _tensor_names(argument.get("as_optional_tensors", ()))
