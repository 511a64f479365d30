"""The devices that a scripted model names. Unlike a trace, it follows `x.device`."""

import ast
import re
from collections.abc import Iterator
from typing import Any

from tslint.catalogue import device as rules
from tslint.core.finding import Related
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import executed_lines
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.device import wants_gpu
from tslint.dynamic.runtime.inputs import describe
from tslint.dynamic.runtime.pins import Pin, graph_pins
from tslint.dynamic.targets.script.device_tests import is_controlled
from tslint.internals import torchscript
from tslint.locate import span_at, statement_at, statement_key

_MOVES = frozenset({"aten::to", "aten::cuda", "aten::cpu"})


def pin_faults(bench: Bench, scripted: Any) -> Iterator[Fault]:
    graph = getattr(scripted, bench.subject.method, scripted).inlined_graph
    _fold_device_attributes(graph, scripted)
    pins = [pin for pin in graph_pins(graph) if pin.stack]
    # The graph also holds the branches that this model never takes, such as those for training.
    ran = {statement_key(span_at(*line)) for line in executed_lines(bench)} if pins else set()
    for pin in pins:
        if statement_key(pin.stack[0]) in ran and not is_controlled(pin.stack[0], pin.device):
            yield _fault(bench, pin)


def served_on_cpu(loaded: Any, method: str) -> Any:
    """The model with its requests for CUDA served from the CPU, where it makes any."""
    graph = getattr(loaded, method).inlined_graph
    _fold_device_attributes(graph, loaded)
    if not re.search(r'aten::cuda\(|value="cuda', str(graph)) or loaded.training:
        return loaded
    frozen = torchscript.freeze(loaded, preserved_attrs=[method], optimize_numerics=False)
    graph = getattr(frozen, method).graph
    for node in graph.findAllNodes("aten::cuda"):
        node.output().replaceAllUsesWith(node.input())
        node.destroy()
    for node in graph.findAllNodes("prim::Constant"):
        if re.fullmatch(r"cuda(:\d+)?", str(node.output().toIValue())):
            node.s_("value", "cpu")
    return frozen


def _fold_device_attributes(graph: Any, scripted: Any) -> None:
    """Makes attributes that hold a device constants, since loading does not move them."""

    def read(value: Any) -> Any:
        node = value.node()
        if node.kind() == "prim::GetAttr":
            return getattr(read(node.input()), node.s("name"), None)
        return scripted if node.kind() == "prim::Param" else None

    for node in graph.findAllNodes("prim::GetAttr"):
        if node.output().type().kind() in ("DeviceObjType", "StringType"):
            held = read(node.output())
            if re.fullmatch(r"(cpu|cuda)(:\d+)?", str(held)):
                constant = graph.insertConstant(held)
                constant.node().moveBefore(node)
                node.output().replaceAllUsesWith(constant)


def _fault(bench: Bench, pin: Pin) -> Fault:
    span = pin.stack[0]
    statement = statement_at(span)
    named = pin.device == "cuda" or pin.operator in _MOVES
    if named or (statement and "device=" in ast.unparse(statement)):
        rule, message = rules.HARDCODED_DEVICE, "the device named here stays in the scripted model"
    else:
        rule, message = rules.TENSOR_WITHOUT_DEVICE, "this tensor is always made on the CPU"
    if pin.device == "cuda":
        harm = "the scripted model cannot be served on a CPU"
    elif pin.meets is None:
        harm = "the output stays there when the scripted model is served on a GPU"
    else:
        harm = "its result meets GPU tensors when the scripted model is served on a GPU"
    elsewhere = (pin.device == "cpu") == wants_gpu(bench.settings)
    meeting = [other for other in (pin.meets or ())[:1] if other != span]
    return Fault(
        rule.code,
        span,
        message,
        f"`{pin.operator}` in the graph runs on {pin.device}, so {harm}",
        describe(bench.example),
        related=tuple(Related(other, "meets the model's tensors here") for other in meeting),
        mixes_devices=elsewhere and (pin.device == "cuda" or pin.meets is not None),
    )
