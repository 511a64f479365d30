"""The tensors inside an example: listing, replacing and describing them."""

import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any

from torch import Tensor

from tslint.core import nests
from tslint.dynamic.records.example import Example


def mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    return nests.mapped(value, change, Tensor)


def tensors_in(value: Any) -> list[Tensor]:
    return nests.leaves(value, Tensor)


def operands(values: Sequence[Any]) -> list[Tensor]:
    """The tensors among an operator's arguments or results."""
    return nests.leaves(values, Tensor, within=nests.SEQUENCES)


def tensors_of(example: Example) -> list[Tensor]:
    return tensors_in((example.args, example.kwargs))


def changed(example: Example, change: Callable[[Tensor], Tensor]) -> Example:
    return Example(mapped(tuple(example.args), change), mapped(dict(example.kwargs), change))


def with_tensors(example: Example, tensors: Iterable[Tensor]) -> Example:
    supply = iter(tensors)
    return changed(example, lambda _: next(supply))


def copied(example: Example) -> Example:
    """A copy of the example, for a call that may write to its inputs."""
    return changed(example, lambda tensor: tensor.detach().clone())


def shapes(example: Example) -> tuple[tuple[int, ...], ...]:
    return tuple(tuple(tensor.shape) for tensor in tensors_of(example))


def elements(example: Example) -> int:
    return sum(tensor.numel() for tensor in tensors_of(example))


def bytes_of(tensor: Tensor) -> int:
    return tensor.numel() * tensor.element_size()


def layout(example: Example) -> tuple[object, ...]:
    """The structure and plain values of an example, which an exported model cannot vary."""
    plain = (bool, int, float, str, type(None))
    leaves = nests.leaves((example.args, example.kwargs))
    kinds = (leaf if isinstance(leaf, plain) else isinstance(leaf, Tensor) for leaf in leaves)
    return len(example.args), tuple(example.kwargs), tuple(kinds)


def describe(example: Example) -> tuple[str, ...]:
    """Each tensor of the example in the notation of `--input`, such as `float32[1,3]`."""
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


def describe_tensor(tensor: Tensor) -> str:
    return f"{str(tensor.dtype).removeprefix('torch.')}[{','.join(map(str, tensor.shape))}]"


def _paths(name: str, value: Any) -> Iterator[tuple[str, Tensor]]:
    for path, tensor in nests.with_paths(value, Tensor):
        yield name + "".join(step.access for step in path), tensor
