"""Inputs that between them hold every id of a table, and floats from all over their range."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import torch
from torch import Tensor

from tslint.dynamic.probes.dims import Dim
from tslint.dynamic.probes.planner import ProbePlanner
from tslint.dynamic.probes.tables import id_ranges
from tslint.dynamic.probes.values import ValueSource
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import inputs

_WORDING = "values from all over their range"
_FLOATS = 4096
_FEW_CALLS, _MOST_CALLS = 32, 320
_MOST_GROWTH = 256


class Sweep:
    """The inputs of one sweep, which all have one shape."""

    def __init__(
        self,
        planner: ProbePlanner,
        fits: Callable[[Example], bool] = lambda _: True,
        *,
        keeps_open_floats: bool = False,
    ) -> None:
        """`fits` says which inputs the file takes. Floats with no declared range may be kept."""
        self._planner, self._fits = planner, fits
        self._ranges: dict[int, list[ValueSource]] = {}
        """For the index of each tensor that is swept, its values: in all, or in each column."""
        self._unbounded: list[int] = []
        self._tried: Counter[int] = Counter()
        for index, source in enumerate(planner.sources if planner.is_thorough else ()):
            if (
                source.mask
                or source.lengths
                or source.dtype.is_complex
                or source.dtype == torch.bool
            ):
                continue
            is_open = not (source.is_continuous or source.declared)
            if is_open and (ids := id_ranges(planner, index)):
                self._ranges[index] = ids
                continue
            if is_open and planner.has_drawn_example and source.dtype != torch.uint8:
                self._unbounded.append(index)
            is_kept = keeps_open_floats and source.is_continuous and not source.declared
            if source.high > source.low and not (is_kept or source.descends):
                self._ranges[index] = [source]
        self._ids = [index for index in self._ranges if not planner.sources[index].is_continuous]

    def examples(self, first_ids: Sequence[int] = ()) -> Iterator[Example]:
        if not self._ranges:
            return
        planner, start = self._planner, self._enlarged()
        calls = min(self._calls_needed(start), _affordable_calls(planner, start))
        room = self._room(start)
        pools = {
            id(planner.sources[index]): torch.stack(
                [_values(each, calls * room[index], first_ids) for each in ranges], -1
            )
            for index, ranges in self._ranges.items()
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
        for index in self._ids:
            tried, count = self._tried[index], self._count(index)
            if tried < count and index not in self._unbounded:
                some = f"{tried:,}" if tried else "only some"
                yield f"`{names[index]}` was given {some} of its {count:,} values"

    def _count(self, index: int) -> int:
        return max(int(each.high - each.low) + 1 for each in self._ranges[index])

    def _room(self, example: Example) -> dict[int, int]:
        """How many values of each of its ranges a tensor holds."""
        tensors = inputs.tensors_of(example)
        return {n: max(tensors[n].numel() // len(each), 1) for n, each in self._ranges.items()}

    def _calls_needed(self, example: Example) -> int:
        """Each row of a table can be wrong alone. For floats, the largest tensor decides."""
        room = self._room(example)
        if self._ids:
            return max(math.ceil(self._count(index) / room[index]) for index in self._ids)
        return min(math.ceil(_FLOATS / max(room.values())), _FEW_CALLS)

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
