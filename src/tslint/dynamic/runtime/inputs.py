"""The tensors inside an example: listing, replacing and describing them."""

import copy
import dataclasses
import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from torch import Tensor

from tslint.dynamic.records.example import Example


def walk(value: Any) -> Iterator[Any]:
    """The leaves of nested tuples, lists, mappings and dataclasses."""
    if isinstance(value, Mapping):
        value = list(value.values())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = [getattr(value, field.name, None) for field in dataclasses.fields(value)]
    if isinstance(value, (tuple, list)):
        for item in value:
            yield from walk(item)
    else:
        yield value


def mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    """The same nest with each tensor changed, in the order of `walk`."""
    if isinstance(value, Tensor):
        return change(value)
    if isinstance(value, Mapping):
        items = {key: mapped(item, change) for key, item in value.items()}
        if type(value) is dict or not hasattr(value, "__setitem__"):
            return items
        twin: Any = copy.copy(value)
        for key, item in items.items():
            twin[key] = item
        return twin
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        twin = copy.copy(value)
        for field in dataclasses.fields(value):
            object.__setattr__(twin, field.name, mapped(getattr(value, field.name, None), change))
        return twin
    if isinstance(value, (tuple, list)):
        changed = [mapped(item, change) for item in value]
        return type(value)(*changed) if hasattr(value, "_fields") else type(value)(changed)
    return value


def tensors_in(value: Any) -> list[Tensor]:
    return [leaf for leaf in walk(value) if isinstance(leaf, Tensor)]


def tensors_of(example: Example) -> list[Tensor]:
    return tensors_in((example.args, example.kwargs))


def changed(example: Example, change: Callable[[Tensor], Tensor]) -> Example:
    return Example(mapped(tuple(example.args), change), mapped(dict(example.kwargs), change))


def with_tensors(example: Example, tensors: Iterable[Tensor]) -> Example:
    supply = iter(tensors)
    return changed(example, lambda _: next(supply))


def copied(example: Example) -> Example:
    """For a call that may write to its inputs."""
    return changed(example, lambda tensor: tensor.detach().clone())


def shapes(example: Example) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(tensor.shape) for tensor in tensors_of(example))


def elements(example: Example) -> int:
    return sum(tensor.numel() for tensor in tensors_of(example))


def layout(example: Example) -> tuple[object, ...]:
    """Equal for examples that one exported model can be given: all but the tensors' contents."""
    plain = (bool, int, float, str, type(None))
    leaves = walk((example.args, example.kwargs))
    kinds = (leaf if isinstance(leaf, plain) else isinstance(leaf, Tensor) for leaf in leaves)
    return len(example.args), tuple(example.kwargs), tuple(kinds)


def describe(example: Example) -> tuple[str, ...]:
    """In the notation of `--input`."""
    texts = [describe_tensor(tensor) for tensor in tensors_in(example.args)]
    for name, value in example.kwargs.items():
        texts += [f"{path}={describe_tensor(tensor)}" for path, tensor in _paths(name, value)]
    return tuple(texts)


def tensor_names(method: Callable[..., Any], example: Example) -> list[str]:
    """How the method would read each tensor, such as `mask` or `past[0]`."""
    arguments = {f"input{index}": value for index, value in enumerate(example.args)}
    with suppress(TypeError, ValueError):
        arguments = dict(inspect.signature(method).bind_partial(*example.args).arguments)
    named = (*arguments.items(), *example.kwargs.items())
    return [path for name, value in named for path, _ in _paths(name, value)]


def _paths(path: str, value: Any) -> Iterator[tuple[str, Tensor]]:
    parts: Iterable[tuple[str, Any]] = ()
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, Mapping):
        parts = ((f"[{key!r}]", item) for key, item in value.items())
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = ((f".{f.name}", getattr(value, f.name, None)) for f in dataclasses.fields(value))
    elif isinstance(value, (tuple, list)):
        parts = ((f"[{index}]", item) for index, item in enumerate(value))
    for step, item in parts:
        yield from _paths(path + step, item)


def describe_tensor(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')}[{','.join(map(str, tensor.shape))}]"
