"""Finds the node of an exported program that a converter refuses, or a runtime gets wrong."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor
from torch.fx import Node

from tslint import internals
from tslint.dynamic.judging.culprits import first_by_bisection, first_by_swap
from tslint.dynamic.runtime import compare

Trial = Callable[[torch.nn.Module], list[Tensor] | Exception]
"""Converts a part of the program and runs it. Raises where that could not be tried."""


class Steps:
    """A program that can be run, or exported again, node by node."""

    def __init__(self, program: Any) -> None:
        self.module = program.module()
        nodes = self.module.graph.nodes
        self.nodes = [node for node in nodes if node.op in ("call_function", "get_attr")]
        self.inputs = [node for node in nodes if node.op == "placeholder"]
        self.output = next(reversed(nodes))

    def run(
        self, tensors: Sequence[Tensor], nodes: Sequence[Node], seen: Callable[[Node, Any], Any]
    ) -> dict[Node, Any]:
        """Runs these nodes. `seen` gets each one's value, and gives the value to go on with."""
        machine = torch.fx.Interpreter(self.module, garbage_collect_values=False)
        machine.env = dict(zip(self.inputs, tensors, strict=True))
        for node in nodes:
            machine.env[node] = seen(node, machine.run_node(node))
        return machine.env

    def results(self, tensors: Sequence[Tensor], seen: Callable[[Node, Any], Any]) -> list[Tensor]:
        with torch.no_grad():
            values = self.run([each.clone() for each in tensors], self.nodes, seen)
        return compare.leaves(torch.fx.node.map_arg(self.output.args, values.__getitem__))


class _Part(torch.nn.Module):
    """The first nodes of a program. It returns the chosen values as they were when made."""

    def __init__(self, steps: Steps, count: int, chosen: Sequence[Node]) -> None:
        super().__init__()
        self.program = steps.module
        self.steps, self.count, self.chosen = steps, count, set(chosen)

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        kept = []

        def keep(node: Node, value: Any) -> Any:
            if node in self.chosen:
                kept.append(value.clone())
            return value

        self.steps.run(tensors, self.steps.nodes[: self.count], keep)
        return tuple(kept) or (tensors[0].clone(),)


def first_failing(steps: Steps, trial: Trial) -> Node | None:
    """The node with which the program begins to be refused, or to raise."""

    def fails(ends: Sequence[Node]) -> bool:
        count = steps.nodes.index(ends[-1]) + 1 if ends else 0
        done, later = steps.nodes[:count], {*steps.nodes[count:], steps.output}
        live = [node for node in done if node is done[-1] or not later.isdisjoint(node.users)]
        return isinstance(
            trial(_Part(steps, count, list(filter(_can_be_returned, live)))), Exception
        )

    return first_by_bisection(list(filter(_can_be_returned, steps.nodes)), fails)


def first_spoiling(
    steps: Steps, trial: Trial, tensors: Sequence[Tensor], slack: float
) -> Node | None:
    """By bisection, the node with which the program begins to be wrong.

    It costs more than `first_wrong`, which is misled where a compiler freezes a size for all nodes,
    or fuses them in another way once their values are returned.
    """

    def judged(part: torch.nn.Module) -> list[Tensor] | Exception:
        got = trial(part)
        if not isinstance(got, list):
            return got
        with torch.no_grad():
            wanted = compare.leaves(part(*(each.clone() for each in tensors)))
        return ValueError("it differs") if compare.difference(wanted, got, slack=slack) else got

    return first_failing(steps, judged)


def first_wrong(
    steps: Steps, trial: Trial, tensors: Sequence[Tensor], got: list[Tensor], slack: float
) -> Node | None:
    """The first node whose value in the runtime brings torch's results nearer to the runtime's."""
    chosen = list(filter(_can_be_returned, steps.nodes))
    values = trial(_Part(steps, len(steps.nodes), chosen))
    if not isinstance(values, list) or len(values) != len(chosen):
        return None
    theirs = dict(zip(chosen, values, strict=True))
    differing: list[Node] = []

    def note(node: Node, value: Any) -> Any:
        if node in theirs and compare.difference([value.cpu()], [theirs[node]], slack=slack):
            differing.append(node)
        return value

    def run_with(chosen: Node, other: Tensor) -> list[Tensor]:
        def swap(node: Node, value: Any) -> Any:
            if node is not chosen:
                return value
            is_in_place = internals.is_in_place(node.target)
            return value.copy_(other) if is_in_place else other.to(value, copy=True)

        return steps.results(tensors, swap)

    wanted = steps.results(tensors, note)
    if found := first_by_swap(((each, theirs[each]) for each in differing), run_with, wanted, got):
        return found
    # What overflows may saturate in the whole file and wrap in a part, so that no swap helps.
    first = (node for node in differing if set(node.all_input_nodes).isdisjoint(differing))
    return next((node for node in first if _is_exact(node)), None)


def _is_exact(node: Node) -> bool:
    """Whether a node makes integers from integers, so that no rounding excuses a difference."""
    values = [each.meta.get("val") for each in (node, *node.all_input_nodes)]
    return all(
        isinstance(value, torch.SymInt)
        or (isinstance(value, Tensor) and value.dtype in (torch.int32, torch.int64))
        for value in values
    )


def _can_be_returned(node: Node) -> bool:
    value = node.meta.get("val")
    return node.op == "call_function" and isinstance(value, Tensor) and not value.is_complex()


def name_of(node: Node) -> str:
    """A node's operator as converters spell it, without the namespace and the overload."""
    return str(getattr(node.target, "__name__", node.target)).partition(".")[0]


def using(program: Any, operators: set[str]) -> Iterator[tuple[str, Node]]:
    """The nodes that are, or that decompose into, these operators."""
    nodes = [node for node in program.graph.nodes if node.op == "call_function"]
    if operators - set(map(name_of, nodes)):
        with suppress(Exception):
            nodes += program.run_decompositions().graph.nodes
    named = ((name_of(node), node) for node in nodes if node.op == "call_function")
    return ((name, node) for name, node in named if name in operators)


def drop_checks(program: Any) -> None:
    """Removes the assertions that guesses about values left, which a converter may refuse."""
    for module in program.graph_module.modules():
        if isinstance(module, torch.fx.GraphModule):
            for node in list(module.graph.nodes):
                if name_of(node) in ("_assert_scalar", "sym_constrain_range_for_size"):
                    module.graph.erase_node(node)
            module.graph.eliminate_dead_code()
            module.recompile()
