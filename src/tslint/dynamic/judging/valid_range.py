"""The sizes that an artifact is valid for, from eager mode's limits and what the probes showed."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from tslint.core.report import DimRange, ValidRange
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.probes.dims import Dim, as_declared
from tslint.dynamic.records import raised
from tslint.dynamic.records.example import Example

_NEARLY = 0.95
"""The share of a declared end at which the model's own limit counts as that end."""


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
    corners = list(_untried_corners(bench, ranges, right))
    pinned = bench.planner.pinned
    ranges += [DimRange(dim.label, dim.size, dim.size, 1, dim.size) for dim in pinned]
    sums = (as_declared(str(limit), bench.dims) for limit in bench.planner.limits.sums)
    conditions = (*sums, *corners, *own.conditions)
    return ValidRange(tuple(ranges), tuple(dict.fromkeys(conditions)))


def _untried_corners(
    bench: Bench, ranges: Sequence[DimRange], right: Sequence[dict[str, int]]
) -> Iterator[str]:
    """For declared ends that were not reached together, the largest product that was."""
    pairs = zip(bench.dims, ranges, strict=True)
    tops = {dim: each.largest_tried or 0 for dim, each in pairs if dim.max is not None}
    within = [sizes for sizes in right if all(sizes[dim.name] <= tops[dim] for dim in tops)]
    for group in (*combinations(tops, 2), *[tuple(tops)] * (len(tops) > 2)):
        if any(bench.planner.limits.share_a_top(*pair) for pair in combinations(group, 2)):
            continue  # Their sum is the condition.
        reached = max(math.prod(sizes[dim.name] for dim in group) for sizes in within)
        if reached < math.prod(tops[dim] for dim in group):
            yield f"{' * '.join(dim.label for dim in group)} <= {reached}"


def untried_end(bench: Bench, tried: Sequence[Example]) -> str | None:
    """Why the run stopped short of the declared end of a range, and the cure."""
    ends, seen = bench.planner.ends, [bench.sizes(example) for example in tried]
    for dim in bench.dims:
        top, reached = dim.nearest(dim.max or 0), max((each[dim.name] for each in seen), default=0)
        if dim.max is None or reached >= top:
            continue
        short = f"`{dim.label}` is declared up to {dim.max}, and was tried only to {reached}"
        narrower = f"declare `--dim '{dim.label}={dim.min or ''}..{reached}'`"
        if dim in ends.too_costly:
            return (
                f"{short}, as its end needs more time or memory than there is; "
                f"{narrower}, or raise `--timeout` on a larger machine"
            )
        if dim not in ends.refused:
            return f"{short}, as the file takes no input that is in reach there; {narrower}"
        if not bench.planner.limits.share_a_top(dim) and reached < _NEARLY * top:
            error = bench.refusal(bench.planner.resized(ends.refused[dim]))
            said = f" with {raised.summary(error)}" if error else ""
            return f"{short}, as eager mode rejects its end{said}; {narrower}, or lift that limit"
    return None


def rejected_starts(bench: Bench, tried: Sequence[Example]) -> Iterator[str]:
    """A remark for each declared lower end that eager mode did not take."""
    for dim in (each for each in bench.dims if each.min is not None):
        start = bench.planner.resized({dim: dim.min or 0})
        least = min((bench.sizes(each)[dim.name] for each in tried), default=0)
        if least > (dim.min or 0) and (error := bench.refusal(start)):
            yield (
                f"`{dim.label}` was not tried below {least}: at {dim.min}, eager mode raises "
                f"{raised.summary(error)}"
            )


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
    declared = dim.max and (dim.max if high >= dim.nearest(dim.max) else high)
    limits = (declared, limit and max(limit, high), own.max if own else None)
    ends = [end for end in limits if end is not None]
    if above is not None and not any(end < above for end in ends):
        ends.append(high)
    found = DimRange(dim.label, low, min(ends, default=None), dim.step, high)
    return replace(found, min=own.min) if own and below < own.min < low and own.min > 1 else found
