"""Reads the axes that a script declared dynamic, from the very arguments of its call."""

import dataclasses
import inspect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.files.binding import Argument, arguments_of, signature_of
from tslint.dynamic.files.varying import FreeAxis
from tslint.dynamic.probes.dims import Axis
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.inputs import tensors_of
from tslint.internals.exporters import additional_inputs

_UNBOUNDED = 2**31


def free_axes(model: Any, example: Example, given: Mapping[str, Any]) -> dict[Axis, FreeAxis]:
    """The axes that the call leaves free. `example` must hold the script's own tensors."""
    signature = signature_of(model, "forward")
    shapes: Any = given.get("dynamic_shapes")
    if hasattr(shapes, "dynamic_shapes"):
        shapes = shapes.dynamic_shapes(model, example.args, dict(example.kwargs))
    if shapes:
        declared = {id(tensor): axes for tensor, axes in _by_shapes(signature, example, shapes)}
    else:
        keyed = given.get("dynamic_axes") or {}
        named = named_arguments(signature, example, given)
        declared = {id(each.value): _as_mapping(keyed.get(name)) for name, each in named.items()}
    return {
        (index, axis % tensor.dim()): free
        for index, tensor in enumerate(tensors_of(example))
        for axis, dim in declared.get(id(tensor), {}).items()
        if -tensor.dim() <= axis < tensor.dim() and (free := _free_axis(dim))
    }


def named_arguments(
    signature: inspect.Signature, example: Example, given: Mapping[str, Any]
) -> dict[str, Argument]:
    """The argument behind each of `input_names`. Only legacy export makes numbers inputs."""
    arguments = arguments_of(signature, example)
    if given.get("dynamo"):
        arguments = [each for each in arguments if each.index is not None]
    return dict(zip(given.get("input_names") or (), arguments, strict=False))


def further_examples(given: Mapping[str, Any]) -> list[Example]:
    """The examples of a `torch.export.AdditionalInputs`."""
    calls = additional_inputs(given.get("dynamic_shapes"))
    return [Example(args, kwargs or {}) for args, kwargs in calls]


def _by_shapes(
    signature: inspect.Signature, example: Example, shapes: Any
) -> Iterator[tuple[torch.Tensor, Mapping[int, Any]]]:
    named = dict(signature.bind(*example.args, **example.kwargs).arguments)
    for name, parameter in signature.parameters.items():
        is_rest = parameter.kind is parameter.VAR_KEYWORD
        if is_rest and not (isinstance(shapes, Mapping) and name in shapes):
            named |= named.pop(name, {})
    return _paired(named if isinstance(shapes, Mapping) else list(named.values()), shapes)


def _paired(value: Any, shapes: Any) -> Iterator[tuple[torch.Tensor, Mapping[int, Any]]]:
    if isinstance(value, torch.Tensor):
        yield value, shapes if isinstance(shapes, Mapping) else dict(enumerate(shapes or ()))
    elif isinstance(value, Mapping) and isinstance(shapes, Mapping):
        for key, item in value.items():
            yield from _paired(item, shapes.get(key))
    elif isinstance(shapes, list | tuple):
        if dataclasses.is_dataclass(value):
            value = [item for item in vars(value).values() if item is not None]
        items = list(value.values()) if isinstance(value, Mapping) else value
        for item, own in zip(items if isinstance(items, Sequence) else (), shapes, strict=False):
            yield from _paired(item, own)


def _as_mapping(axes: Any) -> Mapping[int, Any]:
    return axes if isinstance(axes, Mapping) else dict.fromkeys(axes or (), "")


def _free_axis(dim: Any) -> FreeAxis | None:
    hint = getattr(getattr(dim, "type", dim), "name", None)
    if dim is None or type(dim) is int or hint == "STATIC":
        return None
    if isinstance(dim, str):
        return FreeAxis(dim or None)
    root = getattr(dim, "root", dim)
    low, high = (getattr(root, end, None) for end in ("min", "max"))
    is_bounded = type(high) is int and high < _UNBOUNDED
    bounds = DimBounds(low if type(low) is int and low > 0 else None, high if is_bounded else None)
    formula = dim.__name__.replace(" ", "") if root is not dim else None
    return FreeAxis(getattr(root, "__name__", None), bounds, hint == "AUTO", formula)
