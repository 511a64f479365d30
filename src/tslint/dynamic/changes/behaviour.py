"""What a model does in eager mode, saved so that a later child can compare a fixed copy with it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor, nn

from tslint.core.settings import Settings
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records import raised
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import compare, device, inputs, machine, seeds

_Result = list[Tensor] | str
"""Tensors, or the error that was raised instead."""


@dataclass(frozen=True)
class Behaviour:
    keys: list[str]
    examples: list[list[Tensor]]
    outputs: list[_Result]
    training: list[_Result]
    """For the first and the last example: the outputs in train mode, then the gradients."""


def record(subject: Subject, settings: Settings, file: Path, earlier: Path | None) -> str | None:
    """Saves the behaviour, on the inputs of the earlier one. Returns how the two differ."""
    before = torch.load(earlier, weights_only=False) if earlier else None
    with (
        warnings.catch_warnings(),
        seeds.generators_kept(),
        device.selected(settings),
        machine.watched(device.real_device(settings)),
    ):
        warnings.simplefilter("ignore")
        bench = Bench(subject, settings, file.parent, device.is_simulated(settings))
        examples = bench.probes
        if before:
            placed = (map(bench.place, tensors) for tensors in before.examples)
            examples = [inputs.with_tensors(bench.example, tensors) for tensors in placed]
        now = Behaviour(
            list(bench.model.state_dict()) if isinstance(bench.model, nn.Module) else [],
            [compare.leaves(inputs.tensors_of(example)) for example in examples],
            [_output(bench, example) for example in examples],
            [_trained(bench, example) for example in (examples[0], examples[-1])],
        )
    torch.save(now, file)
    return _difference(before, now, examples) if before else None


def _output(bench: Bench, example: Example) -> _Result:
    try:
        return bench.eager(example)
    except Exception as error:
        return raised.summary(error)


def _trained(bench: Bench, example: Example) -> _Result:
    # Not every model takes an input that requires a gradient.
    for of_inputs in (True, False):
        try:
            return _training_step(bench, example, of_inputs=of_inputs)
        except Exception as error:
            failure = raised.summary(error)
    return failure


def _training_step(bench: Bench, example: Example, *, of_inputs: bool) -> list[Tensor]:
    model = bench.fresh()
    layers = model.modules() if isinstance(model, nn.Module) else ()
    weights = [list(layer.parameters(recurse=False)) for layer in layers]
    if isinstance(model, nn.Module):
        model.train()
    seeds.seed_all(bench.settings.seed)
    with bench.running(), torch.enable_grad():
        given = [tensor.detach().clone() for tensor in inputs.tensors_of(example)]
        for tensor in given:
            tensor.requires_grad_(of_inputs and tensor.is_floating_point())
        output = bench.entry(model)(*(tensor.clone() for tensor in given))
        losses = [t.abs().square().sum() for t in compare.tensors_within(output) if t.requires_grad]
        if losses:
            torch.autograd.backward(losses)
        gradients = [*map(_joined_gradients, weights), *(each.grad for each in given)]
        return compare.leaves([output, gradients])


def _joined_gradients(weights: Sequence[Tensor]) -> Tensor | None:
    """A layer's share one scale, as a bias before a normalisation gets only rounding errors."""
    gradients = compare.leaves([each.grad for each in weights])
    return torch.cat([each.flatten() for each in gradients]) if gradients else None


def _difference(before: Behaviour, now: Behaviour, examples: Sequence[Example]) -> str | None:
    if before.keys != now.keys:
        changed = sorted(set(before.keys) ^ set(now.keys)) or ["their order"]
        return f"it changes the `state_dict` keys: {', '.join(changed[:3])}"
    for example, old, new in zip(examples, before.outputs, now.outputs, strict=True):
        if found := _gap(old, new):
            return f"it changes the eager result for {', '.join(inputs.describe(example))}: {found}"
    for old, new in zip(before.training, now.training, strict=True):
        if _gap(old, new):
            detail = f": {new}" if isinstance(new, str) else ""
            return f"it changes the outputs or gradients in train mode{detail}"
    return None


def _gap(old: _Result, new: _Result) -> str | None:
    if isinstance(old, str):
        return None
    if isinstance(new, str):
        return f"the fixed model raises {new}"
    if change := compare.dtype_change(old, new):
        return f"{change[0]} becomes {change[1]}"
    found = compare.difference(old, new)
    return found.describe("the fixed model") if found else None
