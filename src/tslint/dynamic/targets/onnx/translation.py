"""Finds the call that ONNX Runtime computes differently, by the values inside the file.

It goes by values and not by names, so it serves both exporters and a file from anywhere.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import networkx as nx
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import internals, locate
from tslint.catalogue.export import TRANSLATION_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import judge, ties
from tslint.dynamic.judging.culprits import first_by_swap
from tslint.dynamic.records.artifact import Decision, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Cause, Fault
from tslint.dynamic.runtime import compare, inputs
from tslint.dynamic.runtime.inputs import operands
from tslint.dynamic.runtime.labels import Labels, operator_name
from tslint.dynamic.targets.onnx import masked_rows
from tslint.dynamic.targets.onnx.runtime import OnnxArtifact
from tslint.internals import fast_paths
from tslint.locate import Site

_CURES = {
    "bernoulli": "draw it yourself: `(torch.rand_like(p) < p).to(p.dtype)`",
    "log_sigmoid": "write `-F.softplus(-x)`, which does not underflow",
}
_TRIALS_PER_VALUE = 3


@dataclass(frozen=True, eq=False)
class _Value:
    """A tensor as one call of eager mode returned it."""

    number: int
    tensor: Tensor
    operator: str = ""
    """The function that returned it. Empty for an input of the model."""
    sites: tuple[Site, ...] = ()
    has_masked_row: bool = False


def translation_faults(bench: Bench, artifact: OnnxArtifact, mismatch: Mismatch) -> list[Fault]:
    value = None
    with suppress(Exception):  # Either side may reject the input, and then there is no answer here.
        value = _first_cause(bench, artifact, mismatch.example)
    return [_fault(bench, artifact, value, mismatch)] if value else []


def _first_cause(bench: Bench, artifact: OnnxArtifact, example: Example) -> _Value | None:
    """The first value that makes eager mode return what the file does, once it is the file's."""
    got = judge.result(bench, artifact, example)
    if isinstance(got, Exception):
        return None
    theirs: dict[int, list[Tensor]] = {}
    for tensor in artifact.all_values(example):
        theirs.setdefault(tensor.numel(), []).append(tensor)
    slack = judge.slack_for(artifact.target, got)

    @cache
    def is_in_file(value: _Value) -> bool:
        own = value.tensor.flatten()
        alike = theirs.get(own.numel(), ())
        return any(not compare.difference([own], [each.flatten()], slack=slack) for each in alike)

    run = partial(_run, bench, example, artifact.decisions(example) or ())
    calls = _Calls()
    output = run(calls)
    wanted, ends = compare.leaves(output), map(calls.values.get, compare.tensors_within(output))
    wrong = [
        end
        for end, one, other in zip(ends, wanted, got, strict=True)
        if end and compare.difference([one], [other], slack=slack)
    ]
    suspects = _missing_ancestors(calls.sources, wrong, is_in_file)
    if compare.difference(wanted, got, values=False):
        resized = (each for each in suspects if each.tensor.numel() not in theirs or each in wrong)
        return next((each for each in resized if any(map(is_in_file, calls.sources[each]))), None)

    def run_with(value: _Value, other: Tensor) -> list[Tensor]:
        return compare.leaves(run(_Calls((value.number, other))))

    return first_by_swap(_trials(suspects, theirs), run_with, wanted, got)


def _run(bench: Bench, example: Example, decisions: Sequence[Decision], calls: "_Calls") -> Any:
    with bench.afresh(), fast_paths.off(), ties.Following(decisions), calls:
        return bench.call(bench.model, example)


def _missing_ancestors(
    sources: "nx.DiGraph[_Value]", ends: list[_Value], is_in_file: Callable[[_Value], bool]
) -> list[_Value]:
    """The values behind wrong outputs that the file lacks, with no right value in between."""

    def is_missing(value: _Value) -> bool:
        return value in ends or (bool(value.operator) and not is_in_file(value))

    missing = nx.subgraph_view(sources, filter_node=is_missing)
    found = (value for layer in nx.bfs_layers(missing, ends) for value in layer)
    return sorted(set(found), key=lambda value: value.number)


def _trials(
    suspects: list[_Value], theirs: dict[int, list[Tensor]]
) -> Iterator[tuple[_Value, Tensor]]:
    for value in suspects:
        own = value.tensor
        alike = [
            each.reshape(own.shape)
            for each in theirs.get(own.numel(), ())
            if each.squeeze().shape == own.squeeze().shape
            and each.is_floating_point() == own.is_floating_point()
        ]
        # Copies of one value, as casts and reshapes make them, are equally far away.
        by_distance = {_unlikeness(own, each): each for each in alike}
        yield from ((value, by_distance[gap]) for gap in sorted(by_distance)[:_TRIALS_PER_VALUE])


def _unlikeness(own: Tensor, other: Tensor) -> float:
    """How far apart two tensors are, first by the share of elements that differ."""
    share = float(compare.differing(own, other, slack=10.0).double().mean())
    return share + compare.distance([other], [own])


class _Calls(TorchFunctionMode):
    """Records what each call returns, or else puts another tensor in the place of one."""

    def __init__(self, swap: tuple[int, Tensor] | None = None) -> None:
        super().__init__()
        self.values: Labels[_Value] = Labels()
        self.sources: nx.DiGraph[_Value] = nx.DiGraph()
        """A graph from each value to the values that it was computed from."""
        self._swap, self._count = swap, 0

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, name = kwargs or {}, operator_name(func)
        given = operands((*args, *kwargs.values()))
        versions = list(map(internals.version, given))
        result = func(*args, **kwargs)
        written = [t for t, old in zip(given, versions, strict=True) if internals.version(t) != old]
        made = [t for t in operands((result,)) if not any(t is each for each in given)]
        sources = () if self._swap or not (made or written) else tuple(self._sources(given))
        for tensor in (*made, *written[:1]):
            self._count += 1
            if self._swap is None:
                masked = masked_rows.has_masked_row(name, args, kwargs)
                (copy,), sites = compare.leaves(tensor), locate.current_sites()
                value = _Value(self._count, copy, name, sites, masked)
                self.values.set(tensor, value)
                nx.add_star(self.sources, (value, *sources))
            elif self._swap[0] == self._count and written:
                tensor.copy_(self._swap[1])
            elif self._swap[0] == self._count:
                result = _replaced(result, tensor, self._swap[1].to(tensor, copy=True))
        return result

    def _sources(self, given: list[Tensor]) -> Iterator[_Value]:
        for tensor in given:
            if not isinstance(tensor, torch.nn.Parameter):
                yield self.values.get(tensor) or _Value(0, *compare.leaves(tensor))  # type: ignore[arg-type]


def _replaced(result: Any, old: Tensor, new: Tensor) -> Any:
    return inputs.mapped(result, lambda tensor: new if tensor is old else tensor)


def _fault(bench: Bench, artifact: OnnxArtifact, value: _Value, mismatch: Mismatch) -> Fault:
    message = f"ONNX Runtime computes `{value.operator}` differently from torch"
    cure = _CURES.get(value.operator)
    fault = fault_at(
        bench,
        TRANSLATION_MISMATCH,
        value.sites,
        message,
        mismatch,
        help=cure,
        cause=Cause(value.operator),
    )
    if value.has_masked_row:
        return masked_rows.reworded(bench, artifact, fault, value.operator, mismatch.example)
    return fault
