"""Examples from what the user gave: input specs, or values of their own."""

import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import torch

from tslint.core.formulas import formula_of, solved
from tslint.core.settings import DimBounds
from tslint.dynamic.probes import masks
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.specs import INTEGERS, InputSpec, arranged, dimension_names, given_sizes
from tslint.dynamic.records.subject import TensorSpec
from tslint.dynamic.runtime.inputs import shapes, tensor_names

_BATCH_NAMES = {"b", "bs", "bsz", "batch", "batch_size", "batchsize"}
_LADDER = (32, 64, 16, 8, 28, 224, 128, 256, 4, 3, 2, 1, 96, 299, 384, 512)
_MOST_ELEMENTS = 2**24


def example_at(
    specs: Sequence[InputSpec], sizes: Mapping[str, int], seed: int, highest: int = 2
) -> Example:
    """A random example at these sizes. Integers with no declared range stay below `highest`."""
    generator = torch.Generator().manual_seed(seed)
    args, kwargs = arranged(specs, [_tensor(spec, sizes, generator, highest) for spec in specs])
    return Example(tuple(args), kwargs)


def with_masks(specs: Sequence[InputSpec], method: Callable[..., Any]) -> tuple[InputSpec, ...]:
    """The specs, with a mask declared wherever the argument's name shows that it is one."""
    args, kwargs = arranged(specs, [torch.empty(0) for _ in specs])
    names = tensor_names(method, Example(tuple(args), kwargs))
    return tuple(
        spec
        if spec.mask or spec.values not in (None, (0, 2))
        else replace(spec, mask=masks.by_name(name, getattr(torch, spec.dtype), len(spec.dims)))
        for spec, name in zip(specs, names, strict=True)
    )


def first_accepted(
    specs: Sequence[InputSpec],
    bounds: Mapping[str, DimBounds],
    seed: int,
    accepts: Callable[[Example], bool],
) -> Example:
    """The first example for the specs that eager mode takes, or else the likeliest one."""
    whole = (spec for spec in specs if spec.dtype in INTEGERS.keys() - {"bool"})
    is_open = any(not (spec.values or spec.mask) for spec in whole)
    choices = list(itertools.product(size_choices(specs, bounds), (10, 2) if is_open else (2,)))
    examples = (example_at(specs, sizes, seed, highest) for sizes, highest in choices)
    first = next(examples)
    if len(choices) == 1 or accepts(first):
        return first
    return next(filter(accepts, examples), first)


def size_choices(
    specs: Sequence[InputSpec], bounds: Mapping[str, DimBounds]
) -> Iterator[dict[str, int]]:
    """Sizes for the named dimensions, the likeliest first."""
    given = given_sizes(specs)
    names = set(dimension_names(specs)) - given.keys()
    leading = {spec.dims[0].name for spec in specs if len(spec.dims) > 1}
    batches = {name for name in names if name.lower() in _BATCH_NAMES} or names & leading
    seen: list[dict[str, int]] = []
    for batch, size in itertools.product((1, 2), _LADDER):
        wanted = {name: batch if name in batches else size for name in sorted(names)}
        sizes = given | {
            name: bounds.get(name, DimBounds()).nearest(wanted[name]) for name in wanted
        }
        elements = sum(torch.Size(spec.shape(sizes)).numel() for spec in specs)
        if sizes not in seen and (not seen or elements <= _MOST_ELEMENTS):
            seen.append(sizes)
            yield sizes


def misfit(specs: Sequence[InputSpec], example: Example) -> str | None:
    """How an example differs from what the specs describe, if it does."""
    found = shapes(example)
    ranks, own = [len(spec.dims) for spec in specs], list(map(len, found))
    if own != ranks:
        return f"describe tensors of rank {ranks}, but an example has {own}"
    axes = [
        (formula_of(dim.name), size)
        for spec, shape in zip(specs, found, strict=True)
        for dim, size in zip(spec.dims, shape, strict=True)
        if dim.name
    ]
    sizes = solved(axes)
    for formula, size in axes:
        if not formula.is_name and formula.at(sizes) != size:
            return f"make `{formula.text}` {formula.at(sizes)}, but an example has {size} there"
    return None


def tensor_specs(specs: Sequence[InputSpec]) -> tuple[TensorSpec, ...]:
    return tuple(
        TensorSpec(tuple(dim.name for dim in spec.dims), spec.values, mask=spec.mask)
        for spec in specs
    )


def as_example(value: Any) -> Example:
    """A call from a value: a tuple of arguments, a dict of keywords, or a single argument."""
    if isinstance(value, Mapping):
        return Example((), dict(value))
    return Example(value if type(value) is tuple else (value,))


def as_examples(value: Any, source: str) -> tuple[Example, ...]:
    """The calls that an `examples` function returned. A lone tuple of tensors is one call."""
    is_one_call = isinstance(value, torch.Tensor | Mapping) or (
        isinstance(value, tuple) and any(isinstance(item, torch.Tensor) for item in value)
    )
    items = [value] if is_one_call else value
    items = list(items) if isinstance(items, list | tuple | Iterator) else []
    if not items:
        raise Unchecked(
            f"`{source}` gave {value!r:.60}; it must return a list of argument tuples or "
            "keyword dicts, such as `[(torch.randn(1, 3, 32, 32),)]`"
        )
    return tuple(as_example(tuple(item) if isinstance(item, list) else item) for item in items)


def _tensor(
    spec: InputSpec, sizes: Mapping[str, int], generator: torch.Generator, highest: int
) -> torch.Tensor:
    shape, dtype = spec.shape(sizes), getattr(torch, spec.dtype)
    if spec.mask:
        return masks.Mask.declared(spec.mask, dtype).unpadded(shape).to(dtype)
    if spec.dtype in INTEGERS:
        default = {"bool": 2, "uint8": 256 if highest > 2 else 2}.get(spec.dtype, highest)
        low, high = spec.values or (0, default)
        tensor = torch.randint(int(low), int(high), shape, generator=generator)
        if spec.dtype == "bool" and shape and tensor.numel() and high > 1:
            tensor[..., 0] = 1  # A mask that hides a whole row gives NaN.
        return tensor.to(dtype)
    if spec.values:
        low, high = spec.values
        return (low + (high - low) * torch.rand(shape, generator=generator)).to(dtype)
    return torch.randn(shape, generator=generator).to(dtype)
