"""Moves models and inputs between real devices, and knows torch's errors about a wrong one."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, combinations, count, islice
from typing import Any

import torch
from torch import Tensor, nn

from tslint import internals
from tslint.core import nests
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import chain_of, first_line
from tslint.dynamic.runtime import inputs

_CLASH = re.compile(
    r"same device|can't convert cuda|\bcuda\b.*\bcpu\b|\bcpu\b.*\bcuda\b"
    r"|torch\.cuda\.\w+Tensor.*torch\.\w+Tensor|torch\.\w+Tensor.*torch\.cuda\.\w+Tensor",
    re.IGNORECASE,
)
_WANTS_HOST = re.compile(r"(should|should always|must|to) be (a \w+|on|on the) cpu", re.IGNORECASE)
"""What an operator says that reads an argument on the host, as `pack_padded_sequence` does."""
_MOST_PLACINGS = 32


def is_clash(error: BaseException | None) -> bool:
    """Whether an error says that a tensor is on the wrong device."""
    return _says(error, _CLASH) or _says(error, _WANTS_HOST)


def _says(error: BaseException | None, pattern: re.Pattern[str]) -> bool:
    return error is not None and any(pattern.search(first_line(link)) for link in chain_of(error))


def left_on_host(example: Example) -> frozenset[int]:
    """The numbers of the tensors that an example keeps on the CPU, beside others on a GPU."""
    with internals.without_modes():
        on_gpu = [tensor.is_cuda for tensor in inputs.tensors_of(example)]
    return frozenset(number for number, each in enumerate(on_gpu) if not each and any(on_gpu))


@dataclass(frozen=True)
class Placement:
    """Where the inputs of a call really are."""

    device: str = "cpu"
    on_host: frozenset[int] = frozenset()
    """The numbers of the tensors that stay on the CPU all the same."""

    def device_of(self, number: int) -> str:
        return "cpu" if number in self.on_host else self.device

    def tensor(self, tensor: Tensor, number: int) -> Tensor:
        """A copy of a tensor, on the device of the input with this number."""
        with internals.without_modes():
            return tensor.detach().to(self.device_of(number), copy=True)

    def example(self, example: Example) -> Example:
        return inputs.with_tensors(example, map(self.tensor, inputs.tensors_of(example), count()))


def placement_on(gpu: str, example: Example, call: Callable[[Example], object]) -> Placement:
    """All inputs go to the GPU, but those that the example has on the CPU, or torch wants there."""

    def error_with(on_host: Iterable[int]) -> BaseException | None:
        try:
            call(Placement(gpu, frozenset(on_host)).example(example))
        except (Exception, SystemExit) as error:
            return error
        return None

    if (given := left_on_host(example)) and not is_clash(error_with(given)):
        return Placement(gpu, given)
    return Placement(gpu, frozenset(_wanted_on_host(inputs.tensors_of(example), error_with)))


def _wanted_on_host(
    tensors: Sequence[Tensor], error_with: Callable[[Iterable[int]], BaseException | None]
) -> tuple[int, ...]:
    if len(tensors) < 2 or not _says(error_with(()), _WANTS_HOST):
        return ()
    counts = {n for n, t in enumerate(tensors) if t.dim() == 1 and not t.is_floating_point()}
    numbers = sorted(range(len(tensors)), key=lambda number: number not in counts)
    choices = chain.from_iterable(combinations(numbers, n) for n in range(1, len(tensors)))
    further = []
    for choice in islice(choices, _MOST_PLACINGS):
        if (error := error_with(choice)) is None:
            return choice
        if counts.issuperset(choice) and not _says(error, _WANTS_HOST):
            further.append(choice)  # It got past that operator, and stopped at another fault.
    return next(iter(further), ())


def has_own_cuda(model: nn.Module) -> bool:
    """Whether only the model's own `cuda` method knows all that must move to a GPU."""
    return type(model).cuda is not nn.Module.cuda and type(model).to is nn.Module.to


def move_to_gpu(model: nn.Module, device: str) -> None:
    """Moves a model as its user would, which leaves its plain attributes behind."""
    nn.Module.to(model, device)
    with suppress(Exception):  # A library's own method may refuse, as for quantised weights.
        model.cuda() if has_own_cuda(model) else model.to(device)


def move_to_host(model: nn.Module) -> None:
    """Takes all that a model holds off the real GPU, its plain attributes too."""
    if not _is_cuda_started():
        return
    with internals.without_modes():
        for module in _held_modules(model, set()):
            if any(each.is_cuda for each in (*module.parameters(False), *module.buffers(False))):
                nn.Module.cpu(module)
            for name, value in _attributes(module).items():
                if any(tensor.is_cuda for tensor in inputs.tensors_in(value)):
                    vars(module)[name] = inputs.mapped(value, Tensor.cpu)


def gpu_of(model: Any, example: Example | None) -> str | None:
    """The real GPU that holds a part of this model, or of its example."""
    if not _is_cuda_started():
        return None
    held: list[Any] = [example]
    for module in _held_modules(model, set()) if isinstance(model, nn.Module) else ():
        held += (*module.parameters(False), *module.buffers(False), _attributes(module))
    with internals.without_modes():
        return next((str(each.device) for each in inputs.tensors_in(held) if each.is_cuda), None)


def _is_cuda_started() -> bool:
    return bool(torch.cuda.is_initialized())  # type: ignore[no-untyped-call]


def _attributes(module: nn.Module) -> dict[str, Any]:
    own = internals.module_bookkeeping()
    return {name: value for name, value in vars(module).items() if name not in own}


def _held_modules(module: nn.Module, seen: set[int]) -> Iterator[nn.Module]:
    """A module and all that it holds, registered or not."""
    if id(module) not in seen:
        seen.add(id(module))
        yield module
        for part in (*module.children(), *nests.leaves(_attributes(module), nn.Module)):
            yield from _held_modules(part, seen)
