"""The sizes that an artifact is valid for, from eager mode's limits and what the probes showed."""

from collections.abc import Sequence
from dataclasses import replace

from tslint.core.report import DimRange, ValidRange
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes.dims import Dim, as_declared
from tslint.dynamic.records.example import Example


def valid_range(
    bench: Bench, own: ValidRange, tried: Sequence[Example], matches: Sequence[Example]
) -> ValidRange | None:
    """The sizes that a file was right at, within its `own` limits. None if it was never right."""
    right = [bench.sizes(example) for example in matches]
    if not right:
        return None
    wrong = _blamed([bench.sizes(each) for each in tried if each not in matches], right)
    known = {limit.name: limit for limit in own.dims}
    ranges = [
        _range(
            bench, dim, [sizes[dim.name] for sizes in right], wrong[dim.name], known.get(dim.label)
        )
        for dim in bench.dims
    ]
    pinned = bench.planner.pinned
    ranges += [DimRange(dim.label, dim.size, dim.size, 1, dim.size) for dim in pinned]
    sums = (as_declared(str(limit), bench.dims) for limit in bench.planner.limits.sums)
    conditions = (*sums, *own.conditions)
    return ValidRange(tuple(ranges), tuple(dict.fromkeys(conditions)))


def _blamed(wrong: list[dict[str, int]], right: list[dict[str, int]]) -> dict[str, set[int]]:
    """For each dimension, the sizes at which the artifact failed and was never right."""
    good = {name: {sizes[name] for sizes in right} for name in right[0]}
    novel = [{name: n for name, n in sizes.items() if n not in good[name]} for sizes in wrong]
    guilty = {name for sizes in novel if len(sizes) == 1 for name in sizes}
    blamed: dict[str, set[int]] = {name: set() for name in good}
    for sizes in novel:
        for name in sizes.keys() & guilty or sizes:
            blamed[name].add(sizes[name])
    return blamed


def _range(
    bench: Bench, dim: Dim, right: Sequence[int], wrong: set[int], own: DimRange | None
) -> DimRange:
    """The unbroken run of right sizes around the exported size, which is first in `right`."""
    below = max((n for n in wrong if n < right[0]), default=-1)
    above = min((n for n in wrong if n > right[0]), default=None)
    run = [n for n in right if below < n and (above is None or n < above)]
    low, high = min(run), max(run)
    limit = bench.planner.limits.highest.get(dim)
    limits = (dim.max, limit and max(limit, high), own.max if own else None)
    ends = [end for end in limits if end is not None]
    if above is not None and not any(end < above for end in ends):
        ends.append(high)
    found = DimRange(dim.label, low, min(ends, default=None), dim.step, high)
    return replace(found, min=own.min) if own and below < own.min < low and own.min > 1 else found
