"""Which integers an input takes, where one of the model's tables sets that limit."""

from bisect import bisect_left
from dataclasses import replace
from itertools import pairwise

import torch

from tslint.dynamic.probes.landmarks import RESERVED_ROWS
from tslint.dynamic.probes.planner import ProbePlanner
from tslint.dynamic.probes.values import ValueSource
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import inputs

_MOST_COLUMNS = 64


def id_ranges(planner: ProbePlanner, index: int) -> list[ValueSource] | None:
    """The ids that an input takes: one range, or one for each column where each has its table."""
    source, first = planner.sources[index], inputs.tensors_of(planner.examples[0])[index]
    rows = planner.facts.landmarks.rows
    if not rows or source.layout != torch.strided or not first.numel():
        return None
    whole = _Search(planner, index, slice(None), first)
    if whole.sizes_something() or (limit := whole.limit()) is None:
        return None
    last = (index, first.dim() - 1)
    has_columns = first.dim() > 1 and not any(last in dim.axes for dim in planner.dims)
    if limit + max(RESERVED_ROWS) >= rows[-1] or not has_columns or first.shape[-1] > _MOST_COLUMNS:
        return [_up_to(source, limit, rows)]
    columns = (_Search(planner, index, slice(n, n + 1), first) for n in range(first.shape[-1]))
    return [_up_to(source, (each.takes(limit) and each.limit()) or limit, rows) for each in columns]


def _up_to(source: ValueSource, limit: int, rows: tuple[int, ...]) -> ValueSource:
    is_whole_table = any(limit + spare in rows for spare in RESERVED_ROWS)
    return replace(source, low=min(source.low, 0) if is_whole_table else source.low, high=limit - 1)


class _Search:
    """Asks eager mode which values it takes in some columns of one input."""

    def __init__(self, planner: ProbePlanner, index: int, part: slice, first: torch.Tensor) -> None:
        self._planner, self._index, self._part, self._first = planner, index, part, first
        self._known = int(first[..., part].max() if first.dim() else first)
        """The largest value in the example."""

    def takes(self, value: int) -> bool:
        return self._planner.accepts(self._filled(value))

    def sizes_something(self) -> bool:
        """A number that sizes a tensor or a loop must not be made as large as a vocabulary."""
        values = (self._known, min(self._known + 1, torch.iinfo(self._first.dtype).max))
        cost, next_cost = (self._planner.measure(self._filled(value)) for value in values)
        return cost is None or next_cost not in (cost, None)

    def limit(self) -> int | None:
        """The first value that is refused, unless that lies past every table."""
        most, rows = torch.iinfo(self._first.dtype).max, self._planner.facts.landmarks.rows
        counts = {each - spare for each in rows for spare in RESERVED_ROWS}
        limits = [self._known, *sorted(n for n in counts if self._known < n <= most)]
        first = bisect_left(limits, True, lo=1, key=lambda count: not self.takes(count))
        for taken, refused in list(pairwise(limits))[first - 1 : first]:
            if refused - 1 == taken or self.takes(refused - 1):
                return refused
            between = range(taken + 1, refused)  # As where fields share a table, at offsets.
            return between[
                bisect_left(between, True, hi=len(between) - 1, key=lambda n: not self.takes(n))
            ]
        return None

    def _filled(self, value: int) -> Example:
        tensors, changed = inputs.tensors_of(self._planner.examples[0]), self._first.clone()
        (changed[..., self._part] if changed.dim() else changed).fill_(value)
        tensors[self._index] = changed
        return inputs.with_tensors(self._planner.examples[0], tensors)
