"""Chooses the sizes at which values with structure are tried, besides noise."""

from collections.abc import Iterator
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
_CHEAP = Cost(work=3e8, memory=2**25)
_LARGEST_PATTERN = 2**22
"""In elements. Unlike noise, each pattern needs memory of its own."""


def with_structure(
    bench: Bench, examples: list[Example], aimed: list[Example]
) -> Iterator[Example]:
    """Patterns at the example's size, and at the largest sizes of each way through the code."""
    planner, starts = bench.planner, _largest_of_each_way(bench, examples, aimed)
    plans: list[tuple[Example | None, tuple[str, Variation]]] = []
    plans += product([None], patterns.levels())
    plans += product([None, *starts], patterns.slopes())
    # What a branch on a size adds, such as a clamp or a mask, may bite only on unusual values.
    usual = _lines(bench, bench.example)
    unusual = [each for each in starts if each in aimed or _lines(bench, each) != usual]
    cheap = [each for each in starts if planner.forecast.is_within(_plan(bench, each), _CHEAP)]
    repeated = [*values.at_other_sizes(), *patterns.levels()]
    plans += product(dict.fromkeys((*cheap, *unusual, *starts[-1:])), repeated)
    return filter(None, (planner.varied(*variation, start=start) for start, variation in plans))


def _largest_of_each_way(
    bench: Bench, examples: list[Example], aimed: list[Example]
) -> list[Example]:
    """For each set of lines that inputs ran, the largest in each dimension, smallest first."""
    sizes = {each: bench.sizes(each) for each in sorted([*examples, *aimed], key=inputs.elements)}

    def is_in_reach(example: Example) -> bool:
        plan = _plan(bench, example)
        is_plain = not bench.planner.is_varied(example)
        is_small = inputs.elements(example) <= _LARGEST_PATTERN
        return is_plain and is_small and bench.planner.affordable(plan, aimed=example in aimed)

    ways = {each: _lines(bench, each) for each in filter(is_in_reach, sizes)}
    largest = {
        (ways[example], dim): example
        for dim in bench.dims
        for example in sorted(ways, key=lambda each: sizes[each][dim.name])
    }
    return [each for each in ways if each in largest.values()][-_MOST_PATTERNED:]


def _plan(bench: Bench, example: Example) -> DimSizes:
    sizes = bench.sizes(example)
    return {dim: sizes[dim.name] for dim in bench.dims}


def _lines(bench: Bench, example: Example) -> frozenset[tuple[Path, int]]:
    return frozenset(bench.coverage.lines([example]))
