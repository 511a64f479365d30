"""Faults that name the line at which a guard arose."""

import ast
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from tslint.catalogue import export
from tslint.core.report import DimRange, ValidRange
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.probes.dims import as_declared
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.results import Cause, Fault
from tslint.dynamic.records.specs import NamedSizes
from tslint.dynamic.targets.program.constructs import operation, size_mechanism
from tslint.dynamic.targets.program.guards import Guard, highest_size, lowest_size
from tslint.dynamic.targets.program.libraries import with_own_cure
from tslint.locate import is_installed

_LONGEST_CONDITION = 70


def guard_faults(bench: Bench, broken: Sequence[Guard], mismatch: Mismatch) -> list[Fault]:
    """Faults for the first broken guard, and for each later one that Python code asked for.

    The later guards of operators mostly follow from the first.
    """
    guilty = [*broken[:1], *(guard for guard in broken[1:] if guard.from_python)]
    return [_fault(bench, guard, mismatch) for guard in guilty]


def _fault(bench: Bench, guard: Guard, mismatch: Mismatch) -> Fault:
    rule = export.SPECIALISED_DIMENSION if guard.specialises else export.RESTRICTING_GUARD
    construct = "the exporter"
    if guard.sites:
        construct = operation(guard.sites[0])
        if known := size_mechanism(guard.sites[0]):
            rule, construct = known
    limit = _wording(bench, guard)
    message = f"{construct} limits the export to {limit}"
    fault = fault_at(bench, rule, guard.sites, message, mismatch, cause=Cause(limit=limit))
    if guard.requires_one and rule is export.SPECIALISED_DIMENSION and not guard.from_python:
        labels = " and ".join(f"`{dim.label}`" for dim in bench.dims if dim.name in guard.dims)
        return replace(fault, help=f"export with a larger {labels}, as a size of 1 is built in")
    if is_installed(fault.span.path) and (bounds := _bounds_within(bench, guard)):
        return with_own_cure(fault, f"keep to the range that it serves, with `--dim '{bounds}'`")
    return fault


def _bounds_within(bench: Bench, guard: Guard) -> str | None:
    """A `--dim` range that keeps a guard, if the guard only ends a range with the examples."""
    examples = [bench.sizes(each) for each in bench.planner.examples]
    if len(guard.dims) != 1 or guard.specialises or any(map(guard.fails, examples)):
        return None
    dim = next(dim for dim in bench.dims if dim.name in guard.dims)
    highest = highest_size([guard], examples[0], dim.name, dim.step)
    if highest is None or not dim.label.isidentifier():
        return None
    return f"{dim.label}={dim.nearest(1)}..{highest}" + f":{dim.step}" * (dim.step > 1)


def refuses_what_is_served(bench: Bench, guard: Guard, sizes: NamedSizes) -> bool:
    """Whether a guard against a size of 1 rejects an input that is sure to come.

    That is a size which the bounds promise, or one whole unit of a multiple, such as one user.
    """
    return guard.fails_only_at_one(sizes) and any(
        dim.min is not None or (sizes[dim.name] == 1 and dim.is_unit)
        for dim in bench.dims
        if guard.dims == [dim.name]
    )


def own_limits(bench: Bench, guards: Sequence[Guard], sizes: NamedSizes) -> ValidRange:
    """What the program's guards ask of sizes, beyond what eager mode does."""
    enforced, limits = [guard for guard in guards if guard.enforced], []
    for dim in bench.dims:
        own = [guard for guard in enforced if guard.dims == [dim.name]]
        lowest = lowest_size(_against_one(guards), sizes, dim.name)
        below = dim.nearest(lowest - dim.step)
        is_tighter = below < lowest and bench.accepts(bench.resized({**sizes, dim.name: below}))
        low, high = lowest if is_tighter else 1, highest_size(own, sizes, dim.name, dim.step)
        if is_tighter or high is not None:
            limits.append(DimRange(dim.label, low, high))
    return ValidRange(tuple(limits), tuple(_shared_conditions(bench, enforced, limits)))


def _shared_conditions(
    bench: Bench, guards: Sequence[Guard], limits: Sequence[DimRange]
) -> Iterator[str]:
    """Guards on several dimensions that reject a probe which is within each one's own range."""
    names = {dim.label: dim.name for dim in bench.dims}
    left = [
        sizes
        for sizes in (*map(bench.sizes, bench.probes), _smallest(bench, limits))
        if all(each.min <= sizes[names[each.name]] <= (each.max or math.inf) for each in limits)
        if not any(guard.fails(sizes) for guard in guards if len(guard.dims) == 1)
    ]
    for guard in guards:
        if guard.keeps_sizes_apart or (len(guard.dims) > 1 and any(map(guard.fails, left))):
            left = [sizes for sizes in left if not guard.fails(sizes)]
            yield _condition(bench, guard)


def _smallest(bench: Bench, limits: Sequence[DimRange]) -> NamedSizes:
    own, eager = {limit.name: limit.min for limit in limits}, bench.planner.limits.lowest
    return {d.name: max(eager.get(d, d.nearest(1)), own.get(d.label, 0)) for d in bench.dims}


def range_note(
    bench: Bench, guards: Sequence[Guard], sizes: NamedSizes, valid_for: ValidRange
) -> Fault | None:
    """One note for all guards against a size of 1, at the line of the tightest."""
    limits = [limit for limit in valid_for.dims if limit.min > 1]
    if not limits:
        return None
    highest = max(limits, key=lambda limit: limit.min)
    name = next(dim.name for dim in bench.dims if dim.label == highest.name)
    below = {**sizes, name: highest.min - 1}
    tightest = next(guard for guard in _against_one(guards) if guard.fails(below))
    valid = " and ".join(f"{limit.name} >= {limit.min}" for limit in limits)
    return size_one_note(bench, tightest, valid)


def _against_one(guards: Sequence[Guard]) -> list[Guard]:
    return [guard for guard in guards if guard.enforced and guard.excludes_one]


def size_one_note(bench: Bench, guard: Guard, valid: str | None = None) -> Fault:
    valid = valid or _wording(bench, guard)
    message = f"a size may not be 1 here, so the exported program is valid for {valid}"
    proof = f"torch.export adds the guard `{_condition(bench, guard)}`"
    return fault_at(bench, export.SIZE_ONE_GUARD, guard.sites, message, proof)


def _wording(bench: Bench, guard: Guard) -> str:
    condition = _condition(bench, guard)
    if len(condition) <= _LONGEST_CONDITION:
        return f"inputs with `{condition}`"
    labels = (f"`{dim.label}`" for dim in bench.dims if dim.name in guard.dims)
    return f"some values of {' and '.join(labels)}"


def _condition(bench: Bench, guard: Guard) -> str:
    labels = {dim.name: dim.label for dim in bench.dims}
    text = re.sub(r"\w+", lambda word: labels.get(word[0], word[0]), str(guard))
    with suppress(SyntaxError, RecursionError):
        text = ast.unparse(ast.parse(text))  # Drops the parentheses that say nothing.
    return as_declared(text, bench.dims)
