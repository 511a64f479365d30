"""Runs an artifact and eager mode side by side on every probe."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import Any

from torch import Tensor

from tslint.catalogue.export import TRANSLATION_MISMATCH
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.examining.structure import with_structure
from tslint.dynamic.judging import judge, state, ties
from tslint.dynamic.probes.sweeps import Sweep
from tslint.dynamic.probes.thresholds import at_thresholds
from tslint.dynamic.records.artifact import Exported, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import inputs
from tslint.dynamic.targets.base import Exporter

_MOST_SWEPT_IN_SEQUENCE = 8

MoreInputs = Callable[[], Iterable[Example]]


@dataclass
class Comparison:
    tried: list[Example] = field(default_factory=list)
    matches: list[Example] = field(default_factory=list)
    mismatches: list[Mismatch] = field(default_factory=list)
    stateful: list[tuple[list[Example], Mismatch]] = field(default_factory=list)
    """Mismatches that may come from what earlier calls left behind, each with those calls."""
    undecided: list[str] = field(default_factory=list)
    """For each input that showed neither agreement nor a fault, the reason and the cure."""

    @property
    def unproven(self) -> str | None:
        if self.undecided and not self.matches:
            return f"no values could be compared, as {self.undecided[0]}"
        return None


def compared(
    bench: Bench, exporter: Exporter[Any], exported: Exported, more: MoreInputs
) -> Comparison:
    planner, precision = bench.planner, exported.artifact.precision
    is_calibrated = bool(precision and precision.is_calibrated)

    def fits(example: Example) -> bool:
        """A calibrated file is made for values like the examples', and clips all others."""
        is_clipped = is_calibrated and example in planner.out_of_distribution
        return not is_clipped and bench.fits(example, exported.largest)

    examples = [exported.example, *(e for e in bench.probes if e is not exported.example)]
    aimed = exporter.further_inputs(bench, exported) if planner.spare else ()
    aimed = planner.taken(aimed, examples, planner.spare)
    aimed += planner.taken(more(), examples + aimed)
    if planner.is_thorough:
        aimed += planner.taken(at_thresholds(planner, exported.thresholds), examples + aimed)
    if planner.is_thorough and not is_calibrated:
        examples += planner.taken(with_structure(bench, examples, aimed), examples + aimed)
    examples, aimed = list(filter(fits, examples)), list(filter(fits, aimed))
    sweep, comparison = Sweep(planner, fits, keeps_open_floats=is_calibrated), Comparison()
    if bench.writes_state:
        swept = islice(sweep.examples(exported.telling_ids), _MOST_SWEPT_IN_SEQUENCE)
        _in_sequence(bench, exported, comparison, [*examples, *swept, *aimed])
    else:
        judged = partial(judge.judgement, bench, exported.artifact)
        for example in examples:
            _note(bench, exported, comparison, example, judged(example))
        for number, example in enumerate(sweep.examples(exported.telling_ids)):
            judgement = judged(example)
            # There may be hundreds, and all of one shape: one that agrees stands for the others.
            if not number or judgement.mismatch:
                _note(bench, exported, comparison, example, judgement)
            if judgement.mismatch:
                break
        for example in aimed:
            _note(bench, exported, comparison, example, judged(example))
    exported.remarks += () if comparison.mismatches else sweep.remarks()
    for reason, count in Counter(comparison.undecided if comparison.matches else ()).items():
        exported.remarks.append(f"{count} of the inputs showed nothing, as {reason}")
    return comparison


def _in_sequence(
    bench: Bench, exported: Exported, comparison: Comparison, examples: list[Example]
) -> None:
    """Gives the model and the artifact the same calls, starting with the same one twice."""
    first = examples[0]
    # Calls of one shape come first: state often fits no other.
    alike = [e for e in examples[1:] if inputs.shapes(e) == inputs.shapes(first)]
    calls = [first, first, *alike, *(e for e in examples[1:] if e not in alike)]
    bench.reset()
    in_turn = [bench.next_result(example) for example in calls]
    for number, (example, wanted) in enumerate(zip(calls, in_turn, strict=True)):
        got = judge.result(bench, exported.artifact, example)
        cold = judge.judged(bench, exported.artifact, example, bench.eager(example), got)
        if wanted is None:  # Eager mode cannot make this call after the others.
            if cold.mismatch is None or not _remembers(bench, calls, in_turn):
                _note(bench, exported, comparison, example, cold)
            continue
        is_same = not state.differ(wanted, bench.eager(example))
        warm = cold if is_same else judge.judged(bench, exported.artifact, example, wanted, got)
        found = warm.mismatch
        if found is not None and (cold.mismatch is None or example is first):
            when = f"on call {number + 1}, " if number else "exporting makes a call too, so that "
            witness = replace(found, description=when + found.description)
            comparison.stateful.append((calls[:number] or [first], witness))
        if number != 1:
            judgement = cold if found else warm
            _note(bench, exported, comparison, example, judgement, lost_state=found is not None)


def _remembers(bench: Bench, calls: list[Example], results: list[list[Tensor] | None]) -> bool:
    pairs = zip(calls, results, strict=True)
    return any(result and state.differ(result, bench.eager(call)) for call, result in pairs)


def _note(
    bench: Bench,
    exported: Exported,
    comparison: Comparison,
    example: Example,
    judgement: judge.Judgement,
    lost_state: bool = False,
) -> None:
    if judgement.undecided:
        comparison.undecided.append(judgement.undecided)
        return
    comparison.tried.append(example)
    exported.faults += [_tie_note(bench, tie, example) for tie in judgement.near_ties]
    if (found := judgement.mismatch) is not None:
        if wording := bench.planner.wording(example):
            found = replace(found, description=f"with {wording}, {found.description}")
        comparison.mismatches.append(found)
    elif not lost_state:
        comparison.matches.append(example)


def _tie_note(bench: Bench, tie: ties.Tie, example: Example) -> Fault:
    return fault_at(
        bench,
        TRANSLATION_MISMATCH,
        tie.sites,
        "values that are equal, or equal but for rounding, are told apart here in another way "
        "than by torch",
        "once eager mode makes the same choices, the results agree",
        failed_with=inputs.describe(example),
        severity="note",
        help="do not rely on how ties are broken",
    )
