"""The model's calls into torch, with what each is given at several sizes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import locate
from tslint.catalogue.operators.cures import table_name
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.refused.calls import Call

_OTHER_SIZES = 3


@dataclass
class Use:
    """One call into torch in the source."""

    call: Call
    given: list[tuple[int, tuple[Any, ...], dict[str, Any]]] = field(default_factory=list)
    """For each time that it ran, the input's number and its arguments, with no values."""

    def is_named_by(self, fault: Fault) -> bool:
        return table_name(self.call.name) == table_name(fault.cause.operator)

    def is_at(self, fault: Fault) -> bool:
        return any(site.expression == fault.span for site in self.call.sites[:1])


class _Noting(TorchFunctionMode):
    def __init__(self, uses: dict[object, Use], number: int) -> None:
        super().__init__()
        self._uses, self._number = uses, number

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = Call.running(func, args, kwargs)
        use = self._uses.setdefault(call.place, Use(call))
        with suppress(RuntimeError):  # A quantised or nested tensor has no such twin.
            places, named = inputs.mapped((args, kwargs), _without_values)
            use.given.append((self._number, places, named))
        return func(*args, **kwargs)


def uses_in(bench: Bench) -> list[Use]:
    uses: dict[object, Use] = {}
    for number, example in enumerate(_at_other_sizes(bench)):
        bench.rerun(example, _Noting(uses, number))
    return list(uses.values())


def _without_values(tensor: Tensor) -> Tensor:
    return torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")


def _at_other_sizes(bench: Bench) -> list[Example]:
    """The example, and a few inputs among which each varying dimension is larger."""
    start, chosen = bench.sizes(bench.example), [bench.example]
    small = [each for each in bench.probes if bench.planner.is_small(inputs.shapes(each))]
    left = set(start)

    def grown(example: Example) -> set[str]:
        return {name for name, size in bench.sizes(example).items() if size > start[name] * 1.5}

    while left and small and len(chosen) <= _OTHER_SIZES:
        chosen.append(max(small, key=lambda each: len(left & grown(each))))
        left -= grown(chosen[-1])
    return chosen


def uses_behind(bench: Bench, fault: Fault, uses: Sequence[Use]) -> list[Use]:
    """The calls in the fault's statement, or all of them if it has none, the likeliest first."""
    here = locate.statement_key(fault.span)
    near = [
        use
        for use in uses
        if fault.span == bench.entry_span
        or any(locate.statement_key(site.span) == here for site in use.call.sites[:1])
    ]
    return sorted(near, key=lambda use: (not use.is_named_by(fault), not use.is_at(fault)))
