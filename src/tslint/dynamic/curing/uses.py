"""The model's calls into torch, with what each is given at several sizes."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from tslint import locate
from tslint.catalogue.operators.cures import table_name
from tslint.core import nests
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.writes import writes_of
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.labels import Labels
from tslint.dynamic.targets.refused.calls import Call

_OTHER_SIZES = 3


@dataclass
class Use:
    """One call into torch in the source."""

    call: Call
    given: list[tuple[int, tuple[Any, ...], dict[str, Any]]] = field(default_factory=list)
    """For each time that it ran, the input's number and its arguments, with no values."""
    is_constant: bool = True
    """Whether each tensor that it was given follows from weights that no call changes."""

    @property
    def statement(self) -> tuple[Path, int] | None:
        return next((locate.statement_key(site.span) for site in self.call.sites), None)

    def is_named_by(self, fault: Fault) -> bool:
        return table_name(self.call.name) == table_name(fault.cause.operator)

    def is_at(self, fault: Fault) -> bool:
        return any(site.expression == fault.span for site in self.call.sites[:1])


class _Noting(TorchFunctionMode):
    def __init__(self, uses: dict[object, Use], number: int, weights: list[Tensor]) -> None:
        super().__init__()
        self._uses, self._number, self._constant = uses, number, Labels[bool]()
        self._label(weights, True)

    def _label(self, tensors: object, is_constant: bool) -> None:
        for tensor in nests.leaves(tensors, Tensor):
            self._constant.set(tensor, is_constant)

    def __torch_function__(self, func: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        call = Call.running(func, args, kwargs)
        use = self._uses.setdefault(call.place, Use(call))
        with suppress(RuntimeError):  # A quantised or nested tensor has no such twin.
            places, named = inputs.mapped((args, kwargs), _without_values)
            use.given.append((self._number, places, named))
        result = func(*args, **kwargs)
        is_constant = all(map(self._constant.get, nests.leaves((args, kwargs), Tensor)))
        use.is_constant &= is_constant
        self._label(args[0] if call.name == "__setitem__" else result, is_constant)
        return result


def uses_in(bench: Bench) -> list[Use]:
    uses: dict[object, Use] = {}
    weights = _unchanging(bench)
    for number, example in enumerate(_at_other_sizes(bench)):
        bench.rerun(example, _Noting(uses, number, weights))
    return list(uses.values())


def _unchanging(bench: Bench) -> list[Tensor]:
    """The model's tensors that a call neither writes to nor replaces."""
    with bench.afresh():
        bench.next_result(bench.example)
        slots = bench.state.changes()
    changed = [each.saved for each in slots], writes_of(bench).tensors
    ids = set(map(id, nests.leaves(changed, Tensor)))
    return [tensor for tensor, _ in bench.state.held if id(tensor) not in ids]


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
    near = [use for use in uses if fault.span == bench.entry_span or use.statement == here]
    return sorted(near, key=lambda use: (not use.is_named_by(fault), not use.is_at(fault)))
