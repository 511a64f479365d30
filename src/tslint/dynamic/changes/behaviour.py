"""Records a model's eager results, and compares a changed model with that record."""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from tslint.core.settings import Settings
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Change
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import compare, device, inputs, machine, seeds

_Result = list[Tensor] | str
"""Tensors, or the error that was raised instead."""
_REWRITTEN_SLACK = 10.0
"""The factor on the tolerance for code that a person rewrote, which rounds differently."""


@dataclass(frozen=True)
class _Record:
    keys: list[str]
    weights: dict[str, Tensor]
    """The model's weights. Empty for a fix, after which the same seed gives the same ones."""
    examples: list[list[Tensor]]
    outputs: list[_Result]
    training: list[_Result]
    """For a fix: on the first and the last example, the outputs in train mode and the gradients."""


@contextmanager
def benched(subject: Subject, settings: Settings, folder: Path) -> Iterator[Bench]:
    with (
        warnings.catch_warnings(),
        seeds.generators_kept(),
        device.selected(settings),
        machine.watched(device.real_device(settings)),
    ):
        warnings.simplefilter("ignore")
        yield Bench(subject, settings, folder, device.is_simulated(settings))


def record(bench: Bench, file: Path, *, is_fix: bool) -> Change:
    examples = bench.probes
    tensors = [compare.leaves(inputs.tensors_of(example)) for example in examples]
    outputs = [_output(bench, example) for example in examples]
    training = [_trained(bench, examples[end]) for end in (0, -1) if is_fix]
    weights = _weights(bench)
    torch.save(_Record(list(weights), {} if is_fix else weights, tensors, outputs, training), file)
    return Change(len(examples))


def compared(bench: Bench, file: Path, *, is_fix: bool) -> Change:
    """Runs the recorded inputs, smallest first, and stops at the first difference."""
    before: _Record = torch.load(file, weights_only=False)
    agreed, keys = Change(len(before.examples), entry=bench.entry_span), list(_weights(bench))
    if not is_fix:
        bench.load_weights(_fitted(bench.model, before.weights))
    elif before.keys != keys:
        names = ", ".join(sorted(set(before.keys) ^ set(keys))[:3]) or "their order"
        return replace(agreed, difference=f"it changes the `state_dict` keys: {names}")
    if any(len(each) != len(inputs.tensors_of(bench.example)) for each in before.examples):
        raise Unchecked("it took other tensors then; give one `--input` that suits both")
    examples = [inputs.with_tensors(bench.example, map(bench.place, e)) for e in before.examples]
    noun, slack = ("the fixed model", 1.0) if is_fix else ("the new code", _REWRITTEN_SLACK)
    pairs = zip(examples, before.outputs, strict=True)
    for example, old in sorted(pairs, key=lambda pair: inputs.elements(pair[0])):
        if gap := _gap(old, _output(bench, example), noun, slack):
            ran = frozenset(bench.coverage.lines([example]))
            return replace(agreed, difference=gap, given=inputs.describe(example), ran=ran)
    for end, old in zip((0, -1), before.training, strict=False):
        if _gap(old, new := _trained(bench, examples[end]), noun, slack):
            detail = f": {new}" if isinstance(new, str) else ""
            return replace(
                agreed, difference=f"it changes the outputs or gradients in train mode{detail}"
            )
    return agreed


def _weights(bench: Bench) -> dict[str, Tensor]:
    bench.reset()
    return dict(bench.model.state_dict()) if isinstance(bench.model, nn.Module) else {}


def _fitted(model: nn.Module, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The earlier weights by name, or by order where layers were only renamed or wrapped."""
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
    """A layer's gradients as one tensor: alone, a bias before a norm has only rounding errors."""
    gradients = compare.leaves([each.grad for each in weights])
    return torch.cat([each.flatten() for each in gradients]) if gradients else None


def _gap(old: _Result, new: _Result, noun: str, slack: float) -> str | None:
    if isinstance(old, str):
        return None
    if isinstance(new, str):
        return f"{noun} raises {new}"
    for one, other in zip(old, new, strict=False):
        if one.dtype != other.dtype:  # A file is allowed that, but no edit of the source.
            return f"an output that was {one.dtype} is now {other.dtype}"
    found = compare.difference(old, new, slack=slack)
    return found.describe(noun) if found else None
