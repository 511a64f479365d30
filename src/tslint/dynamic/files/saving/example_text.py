"""Writes the statements that give a saved script its example, with none of the user's values."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, repeat
from typing import Any

import torch
from torch import Tensor

from tslint.core import nests
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.files import binding
from tslint.dynamic.files.saving.names import identifiers, imported_by, input_names
from tslint.dynamic.files.saving.provenance import fetching_lines
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Provenance
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.recipes import Recipe, Snippet, quoted

_MOST_LISTED = 16
_NEUTRAL_INTEGERS = ("torch.randint(0, 2, ", "torch.ones(", "torch.zeros(")
"""Calls that say nothing of real integers, as their range would. Models take one or another."""


@dataclass(frozen=True)
class Variables:
    """What a script calls the parts of its example."""

    tensors: Mapping[int, str]
    """By index, in the order of the model's parameters."""
    values: Mapping[str, Any]
    """The numbers and texts in the user's own example, which the script must not spell."""


@dataclass(frozen=True)
class ExampleText:
    code: Snippet = field(default_factory=Snippet)
    is_real: bool = False
    """Whether the tensors are the user's own."""
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """What a script that is a function takes from its caller."""
    stored: list[Tensor] | None = None
    """Tensors that tslint made up and no expression draws, which are kept beside the file."""


def variables_of(bench: Bench, example: Example, recipe: Recipe) -> Variables:
    tensors, taken = input_names(bench, example, recipe), imported_by(recipe)
    parameters = binding.signature_of(bench.model, bench.subject.method).parameters
    positional = zip(chain(parameters, repeat("value")), example.args, strict=False)
    named = (*positional, *example.kwargs.items())
    leaves = (leaf for each in named for leaf in binding.named_leaves(*each) if _is_users(bench))
    plain = [(name, leaf) for name, leaf in leaves if type(leaf) in (str, int, float)]
    names = identifiers((name for name, _ in plain), "value", {*taken, *tensors.values()})
    return Variables(tensors, {name: leaf for name, (_, leaf) in zip(names, plain, strict=True)})


def example_texts(
    bench: Bench, origin: Provenance, example: Example, variables: Variables
) -> Iterator[ExampleText]:
    """A made-up example, if the model takes one, and then the user's own, fetched by their code."""
    tensors, names = inputs.tensors_of(example), variables.tensors
    if (drawn := _drawn(bench, example)) is not None:
        lines = [f"{name} = {drawn[index]}{_moved(bench, index)}" for index, name in names.items()]
        yield _fetching(bench, origin, variables, {}, lines)
    if not _is_users(bench):
        if drawn is None:
            line = f'{", ".join(names.values())}, = torch.load(f"{{path}}.example")'
            stored = [tensors[index].detach().clone() for index in names]
            yield ExampleText(Snippet([line]), stored=stored)
    elif names and (own := _own_tensors(bench, example)):
        lines = [
            f"{name} = {name}{calls}"
            for index, name in names.items()
            if (calls := _resizing(own[index], tensors[index]) + _moved(bench, index))
        ]
        fetched = {name: own[index] for index, name in names.items()}
        yield replace(_fetching(bench, origin, variables, fetched, lines), is_real=True)
    elif drawn is None:
        raise Unchecked(
            f"its script needs a real example of {', '.join(inputs.describe(example))}",
            "put one first in its `examples`",
        )


def _is_users(bench: Bench) -> bool:
    return not (bench.subject.drawn or bench.subject.guessed)


def _moved(bench: Bench, index: int) -> str:
    device = bench.placement.device_of(index)
    return "" if device == "cpu" else f".to({quoted(device)})"


def _fetching(
    bench: Bench,
    origin: Provenance,
    variables: Variables,
    tensors: Mapping[str, Tensor],
    lines: list[str],
) -> ExampleText:
    """`lines`, after those that get `tensors` and the plain values from the user."""
    wanted, source = {**tensors, **variables.values}, bench.subject.example_source
    if not (wanted and origin.is_importable):
        return ExampleText(Snippet(lines), parameters=wanted)
    places = {id(leaf): path for path, leaf in nests.with_paths(source and source.value)}
    is_found = all(id(each) in places for each in wanted.values())
    home = replace(origin, module=source.module) if source and source.module else origin
    if not (source and is_found and home.is_importable):
        raise Unchecked(
            "its script needs a real example, and must not hold one",
            "name a function in a `.py` file that gives it, with `--examples`",
        )
    (whole,) = identifiers(["examples"], "examples", {*variables.tensors.values(), *wanted})
    fetching = fetching_lines(origin, source, bench.settings, whole)
    picking = [
        f"{name} = {whole}{''.join(step.access for step in places[id(value)])}"
        for name, value in wanted.items()
    ]
    return ExampleText(Snippet([*fetching.lines, *picking, *lines], fetching.imports))


def _own_tensors(bench: Bench, example: Example) -> list[Tensor] | None:
    """The tensors of the user's first call that is valid at the sizes of `example`."""
    source, wanted = bench.subject.example_source, inputs.tensors_of(example)
    calls = source.calls if source else bench.subject.examples
    for call in sorted(calls, key=lambda each: inputs.shapes(each) != inputs.shapes(example)):
        own = inputs.tensors_of(call)
        with suppress(ValueError, RuntimeError):  # It has another form, or nothing to repeat.
            resized = [
                eval(f"tensor{_resizing(tensor, like)}", {"torch": torch, "tensor": tensor})
                for tensor, like in zip(own, wanted, strict=True)
            ]
            if bench.accepts(bench.placement.example(inputs.with_tensors(example, resized))):
                return own
    return None


def _resizing(tensor: Tensor, like: Tensor) -> str:
    """The calls that repeat or cut a tensor to the shape that was exported, as for a batch of 1."""
    sizes = enumerate(zip(tensor.shape, like.shape, strict=True))
    place = "" if tensor.is_cpu else f", device={quoted(str(tensor.device))}"
    return "".join(
        f".index_select({axis}, torch.arange({new}{place}) % {old})"
        for axis, (old, new) in sizes
        if old != new
    )


def _drawn(bench: Bench, example: Example) -> list[str] | None:
    """Expressions for tensors like the example's, if the model takes what they give."""
    tensors = inputs.tensors_of(example)
    if not all(each.layout == torch.strided and not each.is_quantized for each in tensors):
        return None
    for integers in _NEUTRAL_INTEGERS if _is_users(bench) else (None,):
        texts = [_like(tensor, integers) for tensor in tensors]
        torch.manual_seed(bench.settings.seed)
        drawn = [eval(text, {"torch": torch}) for text in texts]
        if bench.accepts(bench.placement.example(inputs.with_tensors(example, drawn))):
            return texts
    return None


def _like(tensor: Tensor, integers: str | None) -> str:
    """An expression for a tensor like this one. `integers` stands in for private ones."""
    shape = repr(tuple(tensor.shape))
    dtype = "" if tensor.dtype == torch.float32 else f", dtype={tensor.dtype}"
    if not tensor.numel():
        return f"torch.zeros({shape}{dtype})"
    if tensor.is_complex():
        return f"torch.randn({shape}{dtype})"
    low, high = tensor.min().item(), tensor.max().item()
    if tensor.is_floating_point():
        is_mask = not tensor.isfinite().all() or (high == 0 and low < -1e3)
        if is_mask or low == high:
            return f"torch.{'zeros' if is_mask or not low else 'ones'}({shape}{dtype})"
        return f"torch.{'rand' if low >= 0 else 'randn'}({shape}{dtype})"
    if low == high and (not integers or low in (0, 1)):
        return f"torch.full({shape}, {low}{dtype})"
    if integers:
        return f"{integers}{shape}{dtype})"
    if tensor.numel() <= _MOST_LISTED:
        return f"torch.tensor({tensor.tolist()}{dtype})"
    return f"torch.randint({int(low)}, {int(high) + 1}, {shape}{dtype})"
