"""Records what a model does in eager mode, and compares a changed model with that record."""

import sys
import warnings
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from tslint import locate
from tslint.core.settings import Settings
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.changes import calls, export_mode
from tslint.dynamic.changes.observed import Observed
from tslint.dynamic.changes.outputs import Result, gap
from tslint.dynamic.changes.weights import Weights, ways_to_lend
from tslint.dynamic.judging import rounding
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.runtime import compare, device, inputs, machine, seeds
from tslint.dynamic.tracing import sides
from tslint.dynamic.tracing.sides import Jumps
from tslint.dynamic.tracing.tracer import Tracer
from tslint.fix.proof import Contents

_REWRITTEN_SLACK = 10.0
"""The factor on the tolerance for rewritten code, where the old code's rounding is not known."""
_MOST_PATHS = 5
_ROW_GROWTH, _ALWAYS_IN_A_ROW = 20, 2**21
"""An input is trained on if it has at most that many times the example's elements, or that many."""
_RECORD, _PROPOSED, _PICKLED = "record", "proposed", "model"


@dataclass(frozen=True)
class _Call:
    """One input and its result. Each has a file, so that only one is in memory."""

    given: list[Tensor]
    result: Result
    errors: list[Tensor] | None
    """The model's own rounding errors, where they were measured."""


@dataclass(frozen=True)
class _Record:
    rising: list[int]
    """The numbers of the calls' files, smallest input first. The example's is 0."""
    row: list[int]
    """The calls that one model gets in a row, in eval mode and in training."""
    in_a_row: list[Result]
    weights: Weights | None = None
    """None for a fix, after which the same seed gives the same weights."""
    keys: Sequence[str] = ()
    gradients: calls.Gradients = calls.Gradients.NONE
    in_training: Sequence[Result] = ()
    unpickled: Result = "it was not pickled"


@contextmanager
def benched(subject: Subject, settings: Settings, folder: Path) -> Iterator[Bench]:
    """A bench whose folder holds one model's record."""
    with (
        warnings.catch_warnings(),
        seeds.generators_kept(),
        device.selected(settings),
        machine.watched(device.real_device(settings)),
    ):
        warnings.simplefilter("ignore")
        yield Bench(subject, settings, folder, device.is_simulated(settings))


def has_record(folder: Path) -> bool:
    return (folder / _RECORD).exists()


def surveyed(bench: Bench) -> Observed:
    """Leaves this code's inputs, which suit its own tests and tables, for the earlier code."""
    aimed, jumps = sides.aimed_inputs(Tracer(bench)), Jumps()
    torch.save(list(map(_given, (*aimed, *bench.probes))), bench.folder / _PROPOSED)
    calls.in_a_row(bench, [bench.example, *aimed], jumps.watching())
    origin = bench.subject.provenance
    kinds = {base for module in bench.state.modules for base in type(module).__mro__}
    modules = [origin and origin.module, *(sys.modules.get(each.__module__) for each in kinds)]
    files = map(locate.resolved, filter(None, (getattr(m, "__file__", None) for m in modules)))
    return Observed(1 + len(aimed), own_files=frozenset({*files, *(p for p, _ in jumps.lines)}))


def record(bench: Bench, *, is_fix: bool) -> Observed:
    tracer, jumps, paths = Tracer(bench), Jumps(), []
    aimed = sides.aimed_inputs(tracer)
    examples = list(dict.fromkeys((bench.example, *aimed, *bench.probes)))
    examples += _proposed(bench, examples)
    for number, example in enumerate(examples):
        own, errors = Jumps(), None
        result = calls.alone(bench, example, own.watching())
        if not is_fix and inputs.elements(example) <= 2 * inputs.elements(bench.example):
            rerun = rounding.rerun(bench, example, jitter=True)
            errors = rerun.errors if rerun else None
        torch.save(_Call(_given(example), result, errors), bench.folder / str(number))
        paths.append(frozenset(own.taken))
        jumps.taken |= own.taken
    rising = sorted(range(len(examples)), key=lambda number: inputs.elements(examples[number]))
    row = _row(examples, paths, rising, range(1, 1 + len(aimed)))
    in_turn = [examples[number] for number in row]
    made = _Record(rising, row, calls.in_a_row(bench, in_turn, jumps.watching()))
    made = (
        _with_training(bench, made, in_turn) if is_fix else replace(made, weights=Weights.of(bench))
    )
    torch.save(made, bench.folder / _RECORD)
    outcomes = sides.outcomes(tracer, examples, jumps) if is_fix else {}
    return Observed(len(examples), outcomes=outcomes)


def _proposed(bench: Bench, known: Sequence[Example]) -> list[Example]:
    def is_known(example: Example) -> bool:
        alike = (each for each in known if inputs.shapes(each) == inputs.shapes(example))
        return any(all(map(torch.equal, _given(each), _given(example))) for each in alike)

    file, count = bench.folder / _PROPOSED, len(inputs.tensors_of(bench.example))
    offered = (
        _example(bench, e) for e in (_load(file) if file.exists() else ()) if len(e) == count
    )
    return [each for each in offered if not is_known(each) and bench.accepts(each)]


def _row(
    examples: Sequence[Example], paths: Sequence[object], rising: Sequence[int], aimed: range
) -> list[int]:
    """Inputs of one shape, as state often fits no other; each side of a threshold; and back."""
    shapes = list(map(inputs.shapes, examples))
    largest = max(_ROW_GROWTH * inputs.elements(examples[0]), _ALWAYS_IN_A_ROW)
    small = [number for number in rising if inputs.elements(examples[number]) <= largest]
    smallest_by_path = {paths[number]: number for number in reversed(small)}
    others = [number for path, number in smallest_by_path.items() if path != paths[0]]
    alike = [number for number in small if number and shapes[number] == shapes[0]][-1:] or [0]
    larger = [number for number in small[small.index(0) :] if shapes[number] != shapes[0]][:1]
    at_threshold = [number for number in small if number in aimed and paths[number] == paths[0]]
    return [0, *alike, 0, *dict.fromkeys((*others[:_MOST_PATHS], *larger, *at_threshold[-1:])), 0]


def _with_training(bench: Bench, made: _Record, row: Sequence[Example]) -> _Record:
    """Adds what else a fix must keep: training, the `state_dict` keys, and pickled models."""
    tries = []
    for gradients in calls.Gradients:
        results = calls.in_training(bench, row, gradients)
        tries.append((sum(isinstance(each, str) for each in results), gradients, results))
        if not tries[-1][0]:
            break
    _, gradients, results = min(tries, key=lambda each: each[0])
    made = replace(made, keys=_keys(bench), gradients=gradients, in_training=results)
    with suppress(Exception):  # Many a model cannot be pickled, and so has no such checkpoint.
        torch.save(bench.model, bench.folder / _PICKLED)
        made = replace(made, unpickled=calls.unpickled(bench, bench.folder / _PICKLED))
    return made


def compared(bench: Bench, fixed: Contents | None) -> Observed:
    """Repeats the recorded calls up to the first difference. `fixed` is None but for a fix."""
    before: _Record = _load(bench.folder / _RECORD)
    agreed = Observed(len(before.rising), entry=bench.entry_span)
    noun = "the new code" if fixed is None else "the fixed model"
    if before.weights:
        _lend(bench, before.weights)
    elif before.keys != (keys := _keys(bench)):
        names = ", ".join(sorted(set(before.keys) ^ set(keys))[:3]) or "their order"
        return replace(agreed, difference=f"it changes the `state_dict` keys: {names}")
    queries, in_turn, errors = export_mode.added_queries(fixed or {}), {}, {}
    for number in before.rising:
        call: _Call = _load(bench.folder / str(number))
        example, jumps = _example(bench, call.given), Jumps()
        if number in before.row:
            in_turn[number], errors[number] = example, call.errors
        slack = _REWRITTEN_SLACK if fixed is None and call.errors is None else 1.0
        new = calls.alone(bench, example, jumps.watching())
        if found := gap(call.result, new, noun, slack, call.errors):
            return replace(
                agreed, difference=found, given=inputs.describe(example), ran=jumps.lines
            )
        if found := _exported_gap(bench, example, call.result, queries & jumps.lines):
            return replace(agreed, difference=found)
    row, jumps = [in_turn[number] for number in before.row], Jumps()
    pairs = zip(before.in_a_row, calls.in_a_row(bench, row, jumps.watching()), strict=True)
    for turn, (old, new) in enumerate(pairs):
        if found := gap(old, new, noun, _REWRITTEN_SLACK, errors[before.row[turn]]):
            found, given = f"on call {turn + 1} in a row, {found}", inputs.describe(row[turn])
            return replace(agreed, difference=found, given=given, ran=jumps.lines)
    return agreed if fixed is None else replace(agreed, difference=_other_harm(bench, before, row))


def _lend(bench: Bench, weights: Weights) -> None:
    """Where renamed layers can be matched in several ways, takes one that gives the old result."""
    first: _Call = _load(bench.folder / "0")
    example = _example(bench, first.given)
    for _ in ways_to_lend(bench, weights):
        if not gap(first.result, calls.alone(bench, example), "", _REWRITTEN_SLACK):
            return


def _exported_gap(
    bench: Bench, example: Example, old: Result, queries: Collection[sides.Line]
) -> str | None:
    if not queries:
        return None
    new = calls.alone(bench, example, export_mode.pretended(queries, bench.settings))
    found = gap(old, new, "the side that an export would always take", _REWRITTEN_SLACK)
    return found and f"for {', '.join(inputs.describe(example))}, {found}"


def _other_harm(bench: Bench, before: _Record, row: Sequence[Example]) -> str | None:
    results = calls.in_training(bench, row, before.gradients)
    for number, (old, new) in enumerate(zip(before.in_training, results, strict=True), 1):
        if gap(old, new, ""):
            when = f"at step {number}" if number <= len(row) else "for later calls in eval mode"
            detail = f": {new}" if isinstance(new, str) else ""
            return f"it changes the outputs or gradients in train mode, {when}{detail}"
    if isinstance(before.unpickled, str):
        return None
    new = calls.unpickled(bench, bench.folder / _PICKLED)
    found = gap(before.unpickled, new, "the fixed code")
    return found and f"it breaks a model that `torch.save` pickled before: {found}"


def _keys(bench: Bench) -> list[str]:
    bench.reset()
    return list(bench.model.state_dict()) if isinstance(bench.model, nn.Module) else []


def _given(example: Example) -> list[Tensor]:
    return compare.leaves(inputs.tensors_of(example))


def _example(bench: Bench, given: Sequence[Tensor]) -> Example:
    own = inputs.tensors_of(bench.example)
    if len(given) != len(own):
        raise Unchecked("it took other tensors then; give one `--input` that suits both")
    return bench.placement.example(inputs.with_tensors(bench.example, given))


def _load(file: Path) -> Any:
    return torch.load(file, weights_only=False)
