"""Reads the dimensions that a script declared dynamic."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from tslint.core.settings import DimBounds
from tslint.dynamic.interception.export_call import ExportCall
from tslint.dynamic.probing.inputs import tensors_of
from tslint.dynamic.subject import Example, TensorSpec

_UNBOUNDED = 2**31


def declared_dims(
    export: ExportCall, example: Example
) -> tuple[tuple[TensorSpec, ...], dict[str, DimBounds]]:
    """Nothing where the script declared none, or did so in a form that is not read here."""
    per_tensor = _per_tensor(export, example)
    tensors = tensors_of(example)
    if not any(per_tensor) or len(per_tensor) != len(tensors):
        return (), {}
    specs, bounds = [], {}
    for tensor, axes in zip(tensors, per_tensor, strict=True):
        names: list[str | None] = [None] * tensor.dim()
        for axis, dim in axes.items():
            if hasattr(dim, "root") or not -tensor.dim() <= axis < tensor.dim():
                return (), {}  # A derived size such as `2 * half`: probing finds the relation.
            if name := _name(dim, axis, tensor):
                names[axis] = name
                bounds[name] = _bounds(dim)
        specs.append(TensorSpec(tuple(names)))
    return tuple(specs), bounds


def _per_tensor(export: ExportCall, example: Example) -> list[Mapping[int, Any]]:
    options = export.options
    values = [*example.args, *example.kwargs.values()]
    if not all(
        isinstance(value, torch.Tensor) or not tensors_of(Example((value,))) for value in values
    ):
        return []
    if shapes := options.get("dynamic_shapes"):
        if isinstance(shapes, Mapping):
            names = [*inspect.signature(export.model.forward).parameters][: len(example.args)]
            shapes = [shapes.get(name) for name in (*names, *example.kwargs)]
        pairs = zip(values, shapes if isinstance(shapes, Sequence) else (), strict=False)
        return [_by_axis(shape) for value, shape in pairs if isinstance(value, torch.Tensor)]
    axes = [
        (options.get("dynamic_axes") or {}).get(name) or {}
        for name in options.get("input_names") or ()
    ]
    return [each if isinstance(each, Mapping) else dict.fromkeys(each, True) for each in axes]


def _by_axis(shape: Any) -> Mapping[int, Any]:
    return shape if isinstance(shape, Mapping) else dict(enumerate(shape or ()))


def _name(dim: Any, axis: int, tensor: torch.Tensor) -> str | None:
    if dim is None or type(dim) is int or "STATIC" in repr(dim):
        return None
    name = dim if isinstance(dim, str) else getattr(dim, "__name__", None)
    # Axes with no name are taken to vary together where they look alike.
    return name or f"axis{axis}_of_{tensor.shape[axis]}"


def _bounds(dim: Any) -> DimBounds:
    low, high = (getattr(dim, end, None) for end in ("min", "max"))
    is_bounded = type(high) is int and high < _UNBOUNDED
    return DimBounds(low if type(low) is int and low > 0 else None, high if is_bounded else None)
