"""Runs an artifact and eager mode side by side on every probe."""

from dataclasses import dataclass, field, replace
from typing import Any

from torch import Tensor

from tslint.dynamic.artifact import Exported, Mismatch
from tslint.dynamic.probing import inputs, judge, state
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.subject import Example
from tslint.dynamic.targets.base import Exporter


@dataclass
class Comparison:
    tried: list[Example] = field(default_factory=list)
    matches: list[Example] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    forgetful: list[tuple[list[Example], Mismatch]] = field(default_factory=list)
    """Mismatches that may come from what earlier calls left behind, each with those calls."""


def compared(bench: Bench, exporter: Exporter[Any], exported: Exported) -> Comparison:
    examples = [exported.example, *(e for e in bench.probes if e is not exported.example)]
    spare = bench.planner.budget - sum(e not in bench.planner.examples for e in bench.probes)
    if spare > 0:
        examples += bench.planner.taken(exporter.further_inputs(bench, exported), examples, spare)
    if bench.writes_state:
        return _in_sequence(bench, exported, examples)
    comparison = Comparison()
    for example in examples:
        _note(bench, comparison, example, judge.mismatch(bench, exported.artifact, example))
    return comparison


def _in_sequence(bench: Bench, exported: Exported, examples: list[Example]) -> Comparison:
    """One eager model and one artifact get the same calls, starting with the same one twice."""
    first = examples[0]
    # Calls of one shape come first: state often fits no other.
    alike = [e for e in examples[1:] if inputs.shapes(e) == inputs.shapes(first)]
    calls = [first, first, *alike, *(e for e in examples[1:] if e not in alike)]
    bench.reset()
    in_turn = [state.next_result(bench, example) for example in calls]
    comparison = Comparison()
    for number, (example, wanted) in enumerate(zip(calls, in_turn, strict=True)):
        got = judge.result(bench, exported.artifact, example)
        cold = judge.compared(bench, exported.artifact, example, bench.eager(example), got)
        if wanted is None:  # Eager mode cannot make this call after the others.
            if cold is None or not _remembers(bench, calls, in_turn):
                _note(bench, comparison, example, cold)
            continue
        found = judge.compared(bench, exported.artifact, example, wanted, got)
        if found is not None and (cold is None or example is first):
            when = f"on call {number + 1}, " if number else "exporting makes a call too, so that "
            witness = replace(found, description=when + found.description)
            comparison.forgetful.append((calls[:number] or [first], witness))
        if number != 1:
            _note(bench, comparison, example, found and cold, forgot=found is not None)
    return comparison


def _remembers(bench: Bench, calls: list[Example], results: list[list[Tensor] | None]) -> bool:
    pairs = zip(calls, results, strict=True)
    return any(result and state.differ(result, bench.eager(call)) for call, result in pairs)


def _note(
    bench: Bench,
    comparison: Comparison,
    example: Example,
    found: Mismatch | None,
    forgot: bool = False,
) -> None:
    comparison.tried.append(example)
    if found is not None:
        if wording := bench.planner.wording(example):
            found = replace(found, description=f"with {wording}, {found.description}")
        comparison.mismatches.append(found)
    elif not forgot:
        comparison.matches.append(example)
