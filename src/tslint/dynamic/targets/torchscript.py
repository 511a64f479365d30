"""Runs a TorchScript archive, whether it was traced or scripted."""

from collections.abc import Iterator
from typing import Any

from torch import is_tensor

from tslint.dynamic.records.artifact import COMPARISONS, Artifact
from tslint.internals import torchscript


class TorchScriptArtifact(Artifact):
    def _read(self) -> Any:
        return torchscript.load(self.path, self.device)

    @property
    def graph(self) -> Any:
        return getattr(self.loaded, self.method).inlined_graph

    def weights(self) -> Iterator[Any]:
        yield from super().weights()
        graph = self.graph  # Its nodes live only as long as it does.
        constants = (node.output() for node in graph.findAllNodes("prim::Constant"))
        yield from (each.toIValue() for each in constants if each.type().kind() == "TensorType")

    def thresholds(self) -> Iterator[float]:
        graph = self.graph
        tests = (node for name in COMPARISONS for node in graph.findAllNodes(f"aten::{name}"))
        for value in (each.toIValue() for node in tests for each in node.inputs()):
            if isinstance(value, int | float) or (is_tensor(value) and value.numel() == 1):
                yield float(value)

    def is_calibrated(self) -> bool:
        return "aten::quantize_per_tensor(" in str(self.graph)

    def number_types(self) -> set[str]:
        return super().number_types() | ({"int8"} if "quantized::" in str(self.graph) else set())
