"""Which values of a graph are computed from which."""

from collections.abc import Collection, Container, Iterable

import networkx as nx
import onnx

from tslint.audit.onnx.nodes import nodes_within, subgraphs


class Flow:
    """A directed graph over the names of values, through the bodies of `If`, `Loop` and `Scan`."""

    def __init__(self, graph: onnx.GraphProto) -> None:
        self._outputs = [each.name for each in graph.output]
        self._values = nx.DiGraph()
        self._values.add_nodes_from(each.name for each in (*graph.input, *graph.output))
        for node in nodes_within(graph.node):
            self._values.add_nodes_from(filter(None, (*node.input, *node.output)))
            for name in filter(None, node.output):
                self._values.nodes[name]["operator"] = node.op_type
            self._connect(node.input, node.output)
            for body in subgraphs(node):
                self._connect(node.input, [each.name for each in body.input])
                self._connect([each.name for each in body.output], node.output)

    def _connect(self, sources: Iterable[str], results: Collection[str]) -> None:
        self._values.add_edges_from((a, b) for a in sources for b in results if a and b)

    def output_reached(self, values: Iterable[str]) -> str | None:
        """The nearest output that one of these values flows into."""
        return self.nearest(values, self._outputs)

    def nearest(self, values: Iterable[str], among: Container[str]) -> str | None:
        """The first of `among` on the way on from these values, which count themselves."""
        layers = nx.bfs_layers(self._values, [name for name in values if name in self._values])
        return next((name for layer in layers for name in layer if name in among), None)

    def after(self, values: Iterable[str]) -> set[str]:
        return {later for name in values if name for later in nx.descendants(self._values, name)}

    def depends_on_a_size(self, value: str) -> bool:
        before = nx.ancestors(self._values, value) if value else set()
        return any(self._values.nodes[name].get("operator") in ("Shape", "Size") for name in before)
