"""Chooses the sizes at which values with structure are tried, besides noise."""

from collections.abc import Iterator
from functools import partial
from itertools import product
from pathlib import Path

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes import patterns, values
from tslint.dynamic.probes.cost import Cost
from tslint.dynamic.probes.dims import DimSizes
from tslint.dynamic.probes.values import Variation
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import inputs

_MOST_PATTERNED = 5
_FOR_SLOPES = Cost(work=4e9, memory=2**28)
_FOR_REPEATS = Cost(work=1.5e9, memory=2**28)
_LARGEST_PATTERN = 2**22
"""In elements. Unlike noise, each pattern needs memory of its own."""


def with_structure(
    bench: Bench, examples: list[Example], aimed: list[Example]
) -> Iterator[Example]:
    """Patterns at the example's size, and at the largest sizes of each way through the code."""
    planner, usual = bench.planner, _lines(bench, bench.example)

    def is_worth(budget: Cost, example: Example) -> bool:
        """An input that turns a test is worth more than one that is only large."""
        if example in aimed or _lines(bench, example) != usual:
            return planner.affordable(_plan(bench, example), aimed=True)
        return planner.forecast.is_within(_plan(bench, example), budget)

    plain = (
        each
        for each in sorted([*examples, *aimed], key=inputs.elements)
        if not planner.is_varied(each) and inputs.elements(each) <= _LARGEST_PATTERN
    )
    starts = _largest_of_each_way(bench, list(filter(partial(is_worth, _FOR_SLOPES), plain)))
    plans: list[tuple[Example | None, tuple[str, Variation]]] = []
    plans += product([None], patterns.levels())
    plans += product([None, *starts], patterns.slopes())
    # What a branch on a size adds, such as a clamp or a mask, may bite only on unusual values.
    repeated = [*values.at_other_sizes(), *patterns.levels()]
    plans += product(filter(partial(is_worth, _FOR_REPEATS), starts), repeated)
    return filter(None, (planner.varied(*variation, start=start) for start, variation in plans))


def _largest_of_each_way(bench: Bench, rising: list[Example]) -> list[Example]:
    """For each set of lines that inputs ran, the largest in each dimension."""
    sizes = {each: bench.sizes(each) for each in rising}
    largest = {
        (_lines(bench, example), dim): example
        for dim in bench.dims
        for example in sorted(rising, key=lambda each: sizes[each][dim.name])
    }
    return [each for each in rising if each in largest.values()][-_MOST_PATTERNED:]


def _plan(bench: Bench, example: Example) -> DimSizes:
    sizes = bench.sizes(example)
    return {dim: sizes[dim.name] for dim in bench.dims}


def _lines(bench: Bench, example: Example) -> frozenset[tuple[Path, int]]:
    return frozenset(bench.coverage.lines([example]))
