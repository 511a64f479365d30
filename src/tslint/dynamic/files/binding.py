"""Which of the model's arguments goes to which input of a file that tslint did not export."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import combinations, islice, permutations
from typing import Any

import torch
from torch import Tensor

from tslint.audit.ports import Port
from tslint.core import nests
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime.inputs import tensors_of

_MOST_GUESSES = 24
_MOST_SEARCHED = 5000


@dataclass(frozen=True, eq=False)
class Argument:
    """One tensor or number of a call."""

    name: str
    """The parameter's name and the keys that lead to it, as `torch.export` spells them."""
    value: Any
    index: int | None
    """Its place among the example's tensors. None for what is the same in every call."""


Binding = tuple[Argument, ...]
"""The argument for each input of the file."""


def signature_of(model: Any, method: str) -> inspect.Signature:
    with suppress(TypeError, ValueError):
        return inspect.signature(getattr(model, method, model))
    return inspect.signature(lambda *args, **kwargs: None)


def arguments_of(
    signature: inspect.Signature, example: Example, constants: Mapping[str, Any] | None = None
) -> list[Argument]:
    """A call's arguments, in order. Defaults count: the legacy exporter makes inputs of them."""
    keywords = {**example.kwargs, **(constants or {})}
    try:
        bound = signature.bind_partial(*example.args, **keywords)
        bound.apply_defaults()
        named = dict(bound.arguments)
    except TypeError:
        named = {"args": example.args, **keywords}
    for name, parameter in signature.parameters.items():
        if parameter.kind is parameter.VAR_KEYWORD:
            named |= named.pop(name, {})
    indices = {id(tensor): index for index, tensor in enumerate(tensors_of(example))}
    return [
        Argument(name, leaf, indices.get(id(leaf)))
        for parameter, value in named.items()
        for name, leaf in named_leaves(parameter, value)
        if isinstance(leaf, Tensor | bool | int | float)
    ]


def named_leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    for path, leaf in nests.with_paths(value):
        yield "_".join((name, *(step.name for step in path))), leaf


def bindings(ports: Sequence[Port], arguments: Sequence[Argument], model: Any) -> list[Binding]:
    """The ways to feed the file, the likeliest first. Its exporter may have dropped arguments."""
    state = model.state_dict() if isinstance(model, torch.nn.Module) else {}
    own = {argument.name for argument in arguments}
    # With `export_params=False`, the weights are inputs too.
    weights = {
        port.name: Argument(port.name, state[port.name], None)
        for port in ports
        if port.name in state and port.name not in own
    }
    rest = [port for port in ports if port.name not in weights]
    tensors = [argument for argument in arguments if argument.index is not None]
    as_given = sorted(tensors, key=lambda argument: argument.index or 0)
    orders = (
        *([named] if (named := by_name(rest, arguments)) else ()),
        *islice(combinations(tensors, len(rest)), _MOST_SEARCHED),
        *islice(combinations(arguments, len(rest)), _MOST_SEARCHED),
        *islice(combinations(as_given, len(rest)), _MOST_SEARCHED),
        *islice(permutations(tensors, len(rest)), _MOST_SEARCHED),
    )
    fitting = [order for order in dict.fromkeys(orders) if all(map(_fits, rest, order))]
    fitting.sort(key=lambda order: (order != named, sum(map(_other_sizes, rest, order))))
    supplies = (iter(order) for order in fitting[:_MOST_GUESSES])
    return [tuple(weights.get(p.name) or next(supply) for p in ports) for supply in supplies]


def by_name(ports: Sequence[Port], arguments: Sequence[Argument]) -> Binding | None:
    """The binding by name, if all the file's inputs are named after parameters."""
    known = {argument.name.lower(): argument for argument in arguments}
    names = [re.sub(r"\.\d+$", "", port.name).lower() for port in ports]
    is_named = len(set(names)) == len(names) and known.keys() >= set(names)
    return tuple(known[name] for name in names) if is_named else None


def _fits(port: Port, argument: Argument) -> bool:
    """Whether the port takes the argument. Widths may differ, as after a cast to float16."""
    tensor, dtype = torch.as_tensor(argument.value), getattr(torch, port.dtype, None)
    if not isinstance(dtype, torch.dtype) or dtype.is_floating_point != tensor.is_floating_point():
        return False
    return port.axes is None or len(port.axes) == tensor.dim()


def _other_sizes(port: Port, argument: Argument) -> int:
    sizes = zip(port.axes or (), torch.as_tensor(argument.value).shape, strict=False)
    return sum(isinstance(axis, int) and axis != size for axis, size in sizes)


def arrangement(interface: Interface, binding: Binding) -> Callable[[Example], Example]:
    def arrange(example: Example) -> Example:
        tensors = tensors_of(example)
        values = (each.value if each.index is None else tensors[each.index] for each in binding)
        dtypes = (getattr(torch, port.dtype) for port in interface.inputs)
        pairs = zip(values, dtypes, strict=True)
        return interface.pack([torch.as_tensor(value, dtype=dtype) for value, dtype in pairs])

    return arrange


def native_arrangements(
    signature: inspect.Signature, constants: Mapping[str, Any]
) -> list[Callable[[Example], Example]]:
    """Ways to call a file with no interface: as the model is called, and as a trace is."""

    def in_order(example: Example) -> Example:
        arguments = arguments_of(signature, example)
        return Example(tuple(each.value for each in arguments if each.index is not None))

    return [
        lambda example: Example(example.args, {**example.kwargs, **constants}),
        lambda example: example,
        in_order,
        lambda example: Example(tuple(tensors_of(example))),
    ]
