"""In a child: records a revision's eager results, or holds the present model to them."""

import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from tslint.core.settings import Settings
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.changes.verdicts import Compared
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import compare, device, inputs, seeds

_SLACK = 10.0
"""Code that was rewritten rounds in another order."""


@dataclass(frozen=True)
class _Record:
    weights: dict[str, Tensor]
    examples: list[list[Tensor]]
    outputs: list[list[Tensor]]


def record(subject: Subject, settings: Settings, file: Path) -> None:
    with _bench(subject, settings, file) as bench:
        examples = sorted(bench.probes, key=inputs.elements)
        outputs = [bench.eager(example) for example in examples]
        bench.reset()
        tensors = [compare.leaves(inputs.tensors_of(example)) for example in examples]
        torch.save(_Record(dict(bench.model.state_dict()), tensors, outputs), file)


def compared(subject: Subject, settings: Settings, file: Path) -> Compared:
    earlier: _Record = torch.load(file, weights_only=False)
    with _bench(subject, settings, file) as bench:
        bench.load_weights(_fitted(bench.model, earlier.weights))
        for tensors, wanted in zip(earlier.examples, earlier.outputs, strict=True):
            if len(tensors) != len(inputs.tensors_of(bench.example)):
                raise Unchecked("it took other tensors then; give one `--input` that suits both")
            example = inputs.with_tensors(bench.example, map(bench.place, tensors))
            if difference := _difference(bench, example, wanted):
                ran = frozenset(bench.coverage.lines([example]))
                return Compared(0, bench.entry_span, difference, inputs.describe(example), ran)
        return Compared(len(earlier.examples), bench.entry_span)


def _difference(bench: Bench, example: Example, wanted: list[Tensor]) -> str | None:
    bench.reset()
    try:
        with bench.coverage.recording(example):
            got = compare.leaves(bench.call(bench.model, example))
    except Exception as error:
        return f"the model now raises {raised.summary(error)}"
    if change := compare.dtype_change(wanted, got):
        return f"an output that was {change[0]} is now {change[1]}"
    found = compare.difference(wanted, got, slack=_SLACK)
    return f"beside eager mode as it was, {found.describe('the new code')}" if found else None


def _fitted(model: nn.Module, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """By name; and by order where layers were only renamed, or put in a wrapper."""
    own = model.state_dict()
    if [each.shape for each in own.values()] == [each.shape for each in weights.values()]:
        weights = (
            weights
            if own.keys() == weights.keys()
            else dict(zip(own, weights.values(), strict=True))
        )
    fitting = {k: v for k, v in weights.items() if k in own and own[k].shape == v.shape}
    if new := [name for name, _ in model.named_parameters() if name not in fitting]:
        raise Unchecked(f"its weight `{new[0]}` had no match then, so the two cannot be alike")
    return fitting


@contextmanager
def _bench(subject: Subject, settings: Settings, file: Path) -> Iterator[Bench]:
    with warnings.catch_warnings(), seeds.generators_kept(), device.selected(settings):
        warnings.simplefilter("ignore")
        yield Bench(subject, settings, file.parent, device.is_simulated(settings))
