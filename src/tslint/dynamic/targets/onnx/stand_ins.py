"""Puts a node of our own in the place of a refused call, which torch then makes for the runtime.

So the rest of a refused model is still translated, loaded and compared.
"""

from collections.abc import Callable, Sequence
from functools import cache
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from tslint import internals
from tslint.core import nests
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.labels import operator_name
from tslint.internals import exporters

DOMAIN = "tslint"
_OPERATOR = "StandIn"
_IN_PLACE = frozenset(
    f"__{name}__"
    for name in (
        *("setitem", "iadd", "isub", "imul", "idiv", "itruediv", "ifloordiv", "imod", "ipow"),
        *("iand", "ior", "ixor", "ilshift", "irshift"),
    )
)
_SIZES = (torch.SymInt, torch.SymFloat)


class _Slot:
    """The place of a tensor among a call's arguments, or with no `dtype` of a symbolic size."""

    def __init__(self, dtype: torch.dtype | None) -> None:
        self.dtype = dtype


class StandIn:
    """One call, as a function from tensors that ONNX Runtime can hand over to more of them."""

    def __init__(self, function: Any, arguments: Any) -> None:
        self._function, self._arguments = function, arguments
        name = operator_name(function)
        self.writes = name in _IN_PLACE or (name.endswith("_") and not name.endswith("__"))
        self.dtypes: list[torch.dtype] = []
        """The dtypes of its results, as they are handed to ONNX Runtime."""
        self._results: list[torch.dtype] = []
        self._layout: Any = None

    def __call__(self, operands: Sequence[Tensor], sizes: Sequence[Any] = ()) -> list[Tensor]:
        """Makes the call. Without symbolic `sizes`, each size is read from its operand."""
        tensors, symbols = iter(operands), iter(sizes)

        def filled(slot: _Slot) -> Any:
            tensor = next(tensors)
            if slot.dtype:
                return _restored(tensor, slot.dtype).clone()
            return next(symbols) if sizes else tensor.item()

        args, kwargs = nests.mapped(self._arguments, filled, _Slot)
        result = self._function(*args, **kwargs)
        result = args[0] if self.writes else result
        self._layout = inputs.mapped(result, lambda _: _PLACE)
        self._results = [each.dtype for each in inputs.tensors_in(result)]
        plain = [_plain(each).clone() for each in inputs.tensors_in(result)]
        self.dtypes = [each.dtype for each in plain]
        return plain

    def result(self, tensors: Sequence[Tensor]) -> Any:
        restored = map(_restored, tensors, self._results)
        return inputs.mapped(self._layout, lambda _: next(restored))


_PLACE = torch.empty(0, device="cpu")
_made: list[StandIn] = []
"""Every stand-in so far. A node names its own by index, as operators take no Python object."""


def numbered(number: int) -> StandIn:
    return _made[number]


def _plain(tensor: Tensor) -> Tensor:
    if tensor.is_complex():
        return torch.view_as_real(tensor)
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def _restored(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    if dtype.is_complex:
        return torch.view_as_complex(tensor.contiguous())
    return tensor if tensor.dtype == dtype else tensor.to(dtype)


def stand_in(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    operands: list[Tensor] = []
    sizes: list[Any] = []

    def taken(value: Any) -> Any:
        if isinstance(value, Tensor):
            operands.append(_plain(value))
            return _Slot(value.dtype)
        if isinstance(value, _SIZES):
            dtype = torch.int64 if isinstance(value, torch.SymInt) else torch.float32
            operands.append(torch.scalar_tensor(value, dtype=dtype))  # type: ignore[arg-type]
            sizes.append(value)
            return _Slot(None)
        return value

    _made.append(call := StandIn(function, nests.mapped((args, kwargs), taken)))
    number = len(_made) - 1
    if internals.is_tracing():
        result = call.result(_traced(number, operands))
    else:
        result = call.result(_operator()(operands, sizes, number))
    if not call.writes:
        return result
    args[0].copy_(result)
    return None if operator_name(function) == "__setitem__" else args[0]


def _traced(number: int, operands: Sequence[Tensor]) -> Sequence[Tensor]:
    call = _made[number]
    ranks: list[int] = []

    class Traced(torch.autograd.Function):
        @staticmethod
        def forward(context: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
            with internals.unobserved():
                results = call(tensors)
                ranks[:] = [each.dim() for each in results]
            return tuple(results)

        @staticmethod
        def symbolic(graph: Any, *values: Any) -> Any:
            made = graph.op(f"{DOMAIN}::{_OPERATOR}", *values, number_i=number, outputs=len(ranks))
            for value, dtype, rank in zip(nests.leaves(made), call.dtypes, ranks, strict=True):
                value.setType(value.type().with_dtype(dtype).with_sizes([None] * rank))
            return made

    results: Sequence[Tensor] = Traced.apply(*operands)  # type: ignore[no-untyped-call]
    return results


@cache
def _operator() -> Any:
    def compute(operands: Sequence[Tensor], sizes: Sequence[Any], number: int) -> list[Tensor]:
        return _made[number](operands, sizes)

    schema = "(Tensor[] operands, Scalar[] sizes, int number) -> Tensor[]"
    name = f"{DOMAIN}::stand_in"
    torch.library.custom_op(name, compute, mutates_args=(), schema=schema).register_fake(compute)
    return getattr(torch.ops, DOMAIN).stand_in.default


def _translated(operands: Any, sizes: Any, number: int) -> Any:
    ir = import_module("onnxscript.ir")
    attributes, count = [ir.AttrInt64("number", number)], len(_made[number].dtypes)
    node = ir.Node(DOMAIN, _OPERATOR, operands, attributes, num_outputs=count, version=1)
    exporters.add_onnx_node(node)
    return list(node.outputs)


def translations() -> dict[Any, Callable[..., Any]]:
    return {_operator(): _translated}
