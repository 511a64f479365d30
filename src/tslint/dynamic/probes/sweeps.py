"""Inputs that between them hold every id of a table, and floats from all over their range."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import torch
from torch import Tensor

from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.probes.planner import ProbePlanner
from tslint.dynamic.probes.values import ValueSource
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import inputs

_WORDING = "values from all over their range"
_FLOATS = 4096
_FEW_CALLS, _MOST_CALLS = 32, 320
_MOST_GROWTH = 64
_RESERVED_ROWS = (2, 1, 0)
"""How far a model may shift its ids, to keep the first rows of a table for special tokens."""


class Sweep:
    """The inputs of one sweep, which all have one shape. `fits` says which the file can take."""

    def __init__(
        self, planner: ProbePlanner, fits: Callable[[Example], bool], *, is_drawn: bool
    ) -> None:
        """`is_drawn`: the example's values were made up, so that their range says nothing."""
        self._planner, self._fits = planner, fits
        self._ranges: dict[int, ValueSource] = {}
        """For the index of each tensor that is swept, the values that it takes."""
        self._unbounded: list[int] = []
        self._tried: Counter[int] = Counter()
        for index, source in enumerate(planner.sources if planner.is_thorough else ()):
            if source.mask or source.lengths or source.descends or source.dtype.is_complex:
                continue
            is_open = not (source.is_continuous or source.declared or source.dtype == torch.bool)
            if is_open and (rows := _ids_of_a_table(planner, source)):
                source = replace(source, low=min(source.low, 0), high=rows - 1)
            elif is_open and is_drawn and source.dtype != torch.uint8:
                self._unbounded.append(index)
            if source.high > source.low and source.dtype != torch.bool:
                self._ranges[index] = source
        self._ids = [index for index, each in self._ranges.items() if not each.is_continuous]

    def examples(self, first_ids: Sequence[int] = ()) -> Iterator[Example]:
        if not self._ranges:
            return
        planner, start = self._planner, self._enlarged()
        calls = min(self._calls_needed(start), _affordable_calls(planner, start))
        room = [tensor.numel() for tensor in inputs.tensors_of(start)]
        pools = {
            id(planner.sources[index]): _values(source, calls * room[index], first_ids)
            for index, source in self._ranges.items()
            if room[index]
        }
        for number in range(calls):
            part = partial(_part, pools, number)
            example = planner.varied(_WORDING, part, start=start, again=True)
            if example and planner.accepts(example):
                self._tried.update({index: room[index] for index in self._ids})
                yield example

    def remarks(self) -> Iterator[str]:
        """The integers that were left out."""
        names = self._planner.facts.tensors
        for index in self._unbounded:
            yield (
                f"`{names[index]}` was given no integer above "
                f"{self._planner.sources[index].high:.0f}; if it takes larger ones, give its "
                "range, as in `in 0..1000`"
            )
        for index, tried in self._tried.items():
            if 0 < tried < (count := _count(self._ranges[index])):
                yield f"`{names[index]}` was given {tried:,} of its {count:,} values"

    def _calls_needed(self, example: Example) -> int:
        """Each row of a table can be wrong alone. For floats, the largest tensor decides."""
        room = [max(tensor.numel(), 1) for tensor in inputs.tensors_of(example)]
        if self._ids:
            return max(math.ceil(_count(self._ranges[index]) / room[index]) for index in self._ids)
        return min(math.ceil(_FLOATS / max(room[index] for index in self._ranges)), _FEW_CALLS)

    def _enlarged(self) -> Example:
        """An input with room for more values. Rows come first: a long one dilutes a wrong id."""
        planner, sizes = self._planner, dict[Dim, int]()
        example = planner.resized(sizes)
        for dim in sorted(planner.dims, key=lambda dim: not dim.is_batch):
            if not any(tensor in (self._ids or self._ranges) for tensor, _ in dim.axes):
                continue
            enough = _FEW_CALLS // 2 if dim.is_batch else _MOST_CALLS
            while self._calls_needed(example) > enough:
                size = sizes.get(dim, dim.size)
                larger = {**sizes, dim: dim.nearest((4 if dim.is_batch else 2) * max(size, 1))}
                if not size < larger[dim] <= _MOST_GROWTH * dim.size:
                    break
                if not planner.affordable(larger) or not self._takes(planner.resized(larger)):
                    break
                sizes, example = larger, planner.resized(larger)
        return example

    def _takes(self, example: Example) -> bool:
        return self._fits(example) and self._planner.accepts(example)


def _ids_of_a_table(planner: ProbePlanner, source: ValueSource) -> int | None:
    """How many ids an input takes, if one of the model's tables sets that limit."""

    def filled(value: int) -> Example:
        first = planner.examples[0]
        tensors = zip(planner.sources, inputs.tensors_of(first), strict=True)
        changed = (torch.full_like(t, value) if own is source else t for own, t in tensors)
        return inputs.with_tensors(first, changed)

    most = torch.iinfo(source.dtype).max
    counts = {rows - spare for rows in planner.facts.landmarks.rows for spare in _RESERVED_ROWS}
    limits = sorted(count for count in counts if source.high < count <= most)
    if not limits or source.layout != torch.strided:
        return None
    # A number that sizes a tensor or a loop must not be made as large as a vocabulary.
    costs = (planner.measure(filled(int(value))) for value in (source.high, source.high + 1))
    if (cost := next(costs)) is None or next(costs) not in (cost, None):
        return None
    first = bisect_left(limits, True, key=lambda count: not planner.accepts(filled(count)))
    is_table = first < len(limits) and planner.accepts(filled(limits[first] - 1))
    return limits[first] if is_table else None


def _count(source: ValueSource) -> int:
    return int(source.high - source.low) + 1


def _affordable_calls(planner: ProbePlanner, start: Example) -> int:
    work = planner.forecast.at(inputs.shapes(start)).work
    return int(min(max(planner.budgets.usual.work // max(work, 1), 1), _MOST_CALLS))


def _values(source: ValueSource, room: int, first_ids: Sequence[int]) -> Tensor:
    """`room` values of a range, shuffled. None is skipped at its ends, where special tokens lie."""
    low, high = source.low, source.high
    if source.is_continuous:
        values = torch.linspace(low, high, room, dtype=torch.float64)
    elif room > high - low:
        values = int(low) + torch.arange(room) % int(high - low + 1)
    else:
        end = room // 4
        between = torch.linspace(low + end, high - end, room - 2 * end, dtype=torch.float64)
        first = torch.arange(end)
        values = torch.cat([int(low) + first, between.long().flip(0), int(high) - first])
    values = values[torch.randperm(room, generator=torch.Generator().manual_seed(0))]
    if not source.is_continuous and room <= high - low:
        telling = [each for each in first_ids if low <= each <= high][: max(room // 4, 1)]
        values[: len(telling)] = torch.tensor(telling, dtype=values.dtype)
    return values


def _part(pools: dict[int, Tensor], number: int, source: ValueSource, tensor: Tensor) -> Tensor:
    if (pool := pools.get(id(source))) is None or not tensor.numel():
        return tensor
    return pool.view(-1, *tensor.shape)[number].to(tensor)
