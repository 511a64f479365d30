"""Faults that name the line at which a guard arose."""

import ast
import inspect
import re
from collections.abc import Sequence
from contextlib import suppress

from tslint.catalogue import export
from tslint.core.finding import Span
from tslint.core.report import DimRange, ValidRange
from tslint.dynamic.artifact import Mismatch
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.probing.dims import Dim
from tslint.dynamic.probing.inputs import describe, tensors_in
from tslint.dynamic.results import Fault
from tslint.dynamic.targets.program.constructs import operation, size_mechanism
from tslint.dynamic.targets.program.guards import Guard, Sizes, lowest_size

_LONGEST_CONDITION = 70


def guard_faults(bench: Bench, broken: Sequence[Guard], mismatch: Mismatch) -> list[Fault]:
    """For the first guard, and for each later choice of the model's own.

    The later guards of operators mostly follow from the first.
    """
    guilty = [*broken[:1], *(guard for guard in broken[1:] if guard.from_python)]
    return [_fault(bench, guard, mismatch) for guard in guilty]


def _fault(bench: Bench, guard: Guard, mismatch: Mismatch) -> Fault:
    rule = export.SPECIALISED_DIMENSION if guard.specialises else export.RESTRICTING_GUARD
    cause = "the exporter"
    if guard.sites:
        cause = operation(guard.sites[0])
        if known := size_mechanism(guard.sites[0]):
            rule, cause = known
    span, *callers = _spans(bench, guard)
    return Fault(
        rule.code,
        span,
        f"{cause} limits the export to {_wording(bench, guard)}",
        mismatch.description,
        failed_with=describe(mismatch.example),
        callers=tuple(callers),
    )


def lower_limits(bench: Bench, guards: Sequence[Guard], sizes: Sizes) -> ValidRange:
    """The dimensions in which guards against a size of 1 reject what eager mode takes."""
    guards, limits = _against_one(guards), []
    for dim in bench.dims:
        lowest = lowest_size(guards, sizes, dim.name)
        below = dim.nearest(lowest - dim.step)
        if below < lowest and bench.accepts(bench.resized({**sizes, dim.name: below})):
            limits.append(DimRange(dim.name, min=lowest))
    return ValidRange(tuple(limits))


def range_note(
    bench: Bench, guards: Sequence[Guard], sizes: Sizes, valid_for: ValidRange
) -> Fault | None:
    """One note for all guards against a size of 1, at the line of the tightest."""
    if not valid_for.dims:
        return None
    highest = max(valid_for.dims, key=lambda limit: limit.min)
    below = {**sizes, highest.name: highest.min - 1}
    tightest = next(guard for guard in _against_one(guards) if guard.fails(below))
    labels = {dim.name: _label(bench, dim) for dim in bench.dims}
    valid = " and ".join(f"{labels[limit.name]} >= {limit.min}" for limit in valid_for.dims)
    return size_one_note(bench, tightest, valid)


def _against_one(guards: Sequence[Guard]) -> list[Guard]:
    return [guard for guard in guards if guard.enforced and guard.excludes_one]


def size_one_note(bench: Bench, guard: Guard, valid: str | None = None) -> Fault:
    span, *callers = _spans(bench, guard)
    valid = valid or _wording(bench, guard)
    return Fault(
        export.SIZE_ONE_GUARD.code,
        span,
        f"a size may not be 1 here, so the exported program is valid for {valid}",
        f"torch.export adds the guard `{_condition(bench, guard)}`",
        callers=tuple(callers),
    )


def _spans(bench: Bench, guard: Guard) -> list[Span]:
    return [site.expression for site in guard.sites] or [bench.entry_span]


def _wording(bench: Bench, guard: Guard) -> str:
    condition = _condition(bench, guard)
    if len(condition) <= _LONGEST_CONDITION:
        return f"inputs with `{condition}`"
    labels = (f"`{_label(bench, dim)}`" for dim in bench.dims if dim.name in guard.dims)
    return f"some values of {' and '.join(labels)}"


def _condition(bench: Bench, guard: Guard) -> str:
    labels = {dim.name: _label(bench, dim) for dim in bench.dims}
    text = re.sub(r"\w+", lambda word: labels.get(word[0], word[0]), str(guard))
    with suppress(SyntaxError, RecursionError):
        return ast.unparse(ast.parse(text))  # Drops the parentheses that say nothing.
    return text


def _label(bench: Bench, dim: Dim) -> str:
    """The name that the user gave a dimension, or else how the method would read it."""
    if any(dim.name in (spec.dims or ()) for spec in bench.subject.specs):
        return dim.name
    index, axis = dim.axes[0]
    example = bench.example
    with suppress(TypeError, ValueError):
        signature = inspect.signature(getattr(bench.model, bench.subject.method, bench.model))
        bound = signature.bind_partial(*example.args).arguments | dict(example.kwargs)
        names = [
            name if value is tensor else None
            for name, value in bound.items()
            for tensor in tensors_in(value)
        ]
        if names[index]:
            return f"{names[index]}.shape[{axis}]"
    return dim.name
