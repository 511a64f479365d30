"""The model's own tensors that a call writes to, whether or not their values change."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor

from tslint.core import nests
from tslint.internals.dispatch import DispatchMode, name_of, writes_operand
from tslint.internals.tensors import storage_of

if TYPE_CHECKING:
    from tslint.dynamic.bench.bench import Bench

_OVERWRITING = ("copy", "fill", "zero")


def _memory(tensor: Tensor) -> Hashable:
    """Equal for a tensor, its views and its `.data`, which has a count of writes of its own."""
    if tensor.layout != torch.strided or torch.nn.parameter.is_lazy(tensor):
        return id(tensor)
    return storage_of(tensor)


class _Flow(DispatchMode):
    """Follows the values of some memory through a call."""

    def __init__(self, is_source: Callable[[Hashable], bool]) -> None:
        super().__init__()
        self._is_source, self._made = is_source, dict[Hashable, bool]()
        self.written: set[Hashable] = set()
        self.reaches_python = False

    def reaches(self, tensor: Tensor) -> bool:
        memory = _memory(tensor)
        return self._made.get(memory, self._is_source(memory))

    def operate(self, operator: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        result = operator(*args, **kwargs)
        is_write = bool(args) and writes_operand(operator)
        read = args[1:] if is_write and name_of(operator) in _OVERWRITING else args
        is_reached = any(map(self.reaches, nests.leaves((read, kwargs), Tensor)))
        self.reaches_python |= is_reached and torch.Tag.data_dependent_output in operator.tags
        targets = nests.leaves((args[:1] if is_write else (), kwargs.get("out")), Tensor)
        self.written.update(map(_memory, targets))
        self._made |= dict.fromkeys(
            map(_memory, nests.leaves((result, targets), Tensor)), is_reached
        )
        return result


@dataclass(frozen=True)
class Writes:
    tensors: list[Tensor]
    from_inputs: list[Tensor]
    """Those of them that then hold something of the input."""


def writes_of(bench: "Bench") -> Writes:
    held = [tensor for tensor, _ in bench.state.held]
    with bench.afresh():
        before = list(map(_memory, held))
        own = set(before)
        with _Flow(lambda memory: memory not in own) as flow:
            bench.next_result(bench.example)
        pairs = zip(held, before, strict=True)
        written = [each for each, old in pairs if old in flow.written or _memory(each) not in own]
        return Writes(written, list(filter(flow.reaches, written)))


def remembers_inputs(bench: "Bench", writes: Writes) -> bool:
    """Whether what one call leaves of its input reaches the next one's result, or a test."""
    if not writes.from_inputs:
        return False
    with bench.afresh():
        kept = set(map(_memory, writes.from_inputs))
        with _Flow(kept.__contains__) as flow:
            output = bench.call(bench.model, bench.example)
        return flow.reaches_python or any(map(flow.reaches, nests.leaves(output, Tensor)))
