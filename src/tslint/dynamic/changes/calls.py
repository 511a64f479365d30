"""The calls that a model gets before and after a change: alone, in a row, and in training."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.model_state import modules_of
from tslint.dynamic.changes.outputs import Result, kept
from tslint.dynamic.records import raised
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import compare, inputs, machine, seeds

_WEIGHT_STEP = 0.97
"""Stands in for an optimiser, which would feed each step's rounding errors into the next."""
_LONGEST_GRADIENT = 2**14


class Gradients(Enum):
    """What a training step differentiates. Not every model allows all of it."""

    OF_WEIGHTS_AND_INPUTS = auto()
    OF_WEIGHTS = auto()
    NONE = auto()


def alone(
    bench: Bench, example: Example, around: AbstractContextManager[object] | None = None
) -> Result:
    """The result of a model in its first state."""
    return in_a_row(bench, [example], around)[0]


def in_a_row(
    bench: Bench, examples: Sequence[Example], around: AbstractContextManager[object] | None = None
) -> list[Result]:
    """The results of one model, which keeps what each call leaves behind."""
    with bench.afresh(), around or nullcontext():
        return [_result(partial(bench.call, bench.model, each)) for each in examples]


def in_training(bench: Bench, examples: Sequence[Example], gradients: Gradients) -> list[Result]:
    """The outputs and gradients of each step, and then the first example's result in eval mode."""
    with bench.afresh():
        model = bench.fresh()
        if not isinstance(model, nn.Module):
            return [_result(partial(_step, bench, model, each, gradients)) for each in examples]
        model.train()
        results = []
        for example in examples:
            results.append(_result(partial(_step, bench, model, example, gradients)))
            model.zero_grad()
            with bench.running():
                for weight in (each for each in model.parameters() if each.requires_grad):
                    weight.mul_(_WEIGHT_STEP)
        model.eval()
        return [*results, _result(partial(bench.call, model, examples[0]))]


def unpickled(bench: Bench, file: Path) -> Result:
    """The first example's result from a model that `torch.save` pickled whole."""
    with bench.afresh():
        return _result(lambda: bench.call(torch.load(file, weights_only=False), bench.example))


def _result(call: Callable[[], Any]) -> Result:
    try:
        return kept(call())
    except (Exception, SystemExit) as error:
        if isinstance(error, Exception):
            machine.note(error)
        return raised.summary(error)


def _step(bench: Bench, model: Any, example: Example, gradients: Gradients) -> list[Any]:
    seeds.seed_all(bench.settings.seed)
    with bench.running(), torch.set_grad_enabled(gradients is not Gradients.NONE):
        given = [tensor.detach().clone() for tensor in inputs.tensors_of(example)]
        for tensor in given if gradients is Gradients.OF_WEIGHTS_AND_INPUTS else ():
            tensor.requires_grad_(tensor.is_floating_point())
        output = bench.entry(model)(*(tensor.clone() for tensor in given))
        losses = [t.abs().square().sum() for t in compare.tensors_within(output) if t.requires_grad]
        if losses:
            torch.autograd.backward(losses)
        return [output, *_gradients_by_layer(model), *(each.grad for each in given)]


def _gradients_by_layer(model: Any) -> Iterator[Tensor]:
    """A layer's gradients as one tensor: alone, a bias before a norm has only rounding errors.

    A long one is folded onto itself, so that a step does not cost a copy of the weights.
    """
    for layer in modules_of(model):
        if own := compare.leaves([each.grad for each in layer.parameters(recurse=False)]):
            joined = torch.cat([each.flatten() for each in own])
            if len(joined) > _LONGEST_GRADIENT:
                padded = nn.functional.pad(joined, (0, -len(joined) % _LONGEST_GRADIENT))
                joined = padded.view(-1, _LONGEST_GRADIENT).sum(0)
            yield joined
