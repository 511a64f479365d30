"""Chooses the sizes at which values with structure are tried, besides noise."""

from collections.abc import Iterator

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes import patterns
from tslint.dynamic.records.example import Example
from tslint.dynamic.runtime import inputs

_MOST_PATTERNED = 4
_LARGEST_PATTERN = 2**22
"""In elements. Unlike noise, each pattern needs memory of its own."""


def with_structure(
    bench: Bench, examples: list[Example], aimed: list[Example]
) -> Iterator[Example]:
    """Patterns at the example's size, and at the largest sizes of each way through the code."""
    planner, largest = bench.planner, {}

    def is_within(example: Example, *, aimed: bool) -> bool:
        sizes = bench.sizes(example)
        return planner.affordable({dim: sizes[dim.name] for dim in bench.dims}, aimed=aimed)

    within_reach = [
        (example, bench.sizes(example), frozenset(bench.coverage.lines([example])))
        for example in sorted([*examples, *aimed], key=inputs.elements)
        if not planner.is_varied(example) and inputs.elements(example) <= _LARGEST_PATTERN
        if is_within(example, aimed=example in aimed)
    ]
    for dim in bench.dims:
        for example, _, lines in sorted(within_reach, key=lambda each: each[1][dim.name]):
            largest[lines, dim] = example
    starts = list(dict.fromkeys(largest.values()))[:_MOST_PATTERNED]
    yield from filter(None, (planner.varied(*each) for each in patterns.levels()))
    for start in (None, *starts):
        for wording, pattern in patterns.slopes():
            yield from filter(None, [planner.varied(wording, pattern, start=start)])
