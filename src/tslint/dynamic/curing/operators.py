"""Replacements for operators, which serve every spelling of a call in every library."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import torch

from tslint.catalogue.operators.cures import Cure, all_cures, table_name
from tslint.core import nests
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing import operator_text
from tslint.dynamic.curing.plan import Intrusion, Way, wrapping
from tslint.dynamic.curing.uses import Use
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.records.workarounds import Workaround
from tslint.dynamic.targets.recipes import quoted
from tslint.dynamic.targets.refused.operators import SYMBOLS
from tslint.internals.custom_operators import python_body


def replacements(bench: Bench, fault: Fault, uses: Sequence[Use], route: str) -> Iterator[Way]:
    """`uses` are the calls behind the fault."""
    has_culprit = any(use.is_named_by(fault) for use in uses)
    for use in uses:
        name = getattr(use.call.function, "__name__", "")
        if body := python_body(use.call.function):
            summary = f"exports the Python body of the operator `{name}`"
            yield _way(bench, name, body.name, summary, body.definition)
        is_suspect = fault.kind == "export" and (use.is_named_by(fault) or not has_culprit)
        for cure in _cures_for(name, route):
            is_of_dtype = "dtype" in cure.when and Lack.DTYPE in fault.cause.lacks
            if (cure.varies or is_suspect or is_of_dtype) and _suits(cure, use):
                yield _replacing(bench, name, cure)


def _cures_for(name: str, route: str) -> Iterator[Cure]:
    is_in_place = name.endswith("_") and not name.startswith("__")
    names = {name, table_name(name), SYMBOLS.get(name.strip("_"))}
    for cure in () if is_in_place else all_cures():
        if cure.code and cure.holds_for(route) and not names.isdisjoint(cure.operators):
            yield cure


def _suits(cure: Cure, use: Use) -> bool:
    """Whether the replacement would take one of these calls, were the sizes left open."""
    bind = eval(f"lambda {operator_text.parameters(cure)}: locals()", {"torch": torch})
    test = " and ".join(operator_text.conditions(cure)) or "True"
    seen: dict[int, set[str]] = {number: set() for number, _, _ in use.given}
    for number, args, kwargs in use.given:
        with suppress(TypeError, AttributeError):
            named = bind(*args, **kwargs)
            if eval(test, {"torch": torch, **named}):
                sizes = nests.leaves([named[name] for name in cure.varies])
                seen[number].add(repr([getattr(each, "shape", each) for each in sizes]))
    if not cure.varies:
        return any(seen.values())
    return len({frozenset(each) for each in seen.values()}) > 1


def _replacing(bench: Bench, operator: str, cure: Cure) -> Way:
    summary, name = f"replaces `{operator}`", f"_{cure.name or operator.strip('_')}"
    if cure.assuming:
        summary += f", assuming that {cure.assuming}"
    definitions = [operator_text.VARIES] * bool(cure.varies)
    definitions.append(operator_text.definition(cure, operator, name))
    return _way(bench, operator, name, summary, *definitions)


def _way(bench: Bench, operator: str, name: str, summary: str, *definitions: str) -> Way:
    line = wrapping(bench, f"replacing({quoted(operator)}, {name})")
    definitions = (operator_text.REPLACING, *definitions)
    workaround = Workaround(summary, (line,), definitions, operator_text.IMPORTS)
    return Way.of(Intrusion.OPERATOR, workaround, name + operator)
