"""Faults of state and randomness: attributes that calls write, and Python's random numbers."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from types import FrameType
from typing import Any

from torch import Tensor

from tslint import internals, locate
from tslint.catalogue.state import PYTHON_RANDOMNESS, STATE_UPDATE
from tslint.core.finding import Related, Span
from tslint.core.patching import watching_python
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.bench.lines import watching_user_code
from tslint.dynamic.bench.model_state import StateSlot
from tslint.dynamic.records.artifact import Exported, Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare, seeds

_PYTHON_SEEDS = 12
_CLOCKS = (time.time, time.time_ns, time.perf_counter, time.monotonic, time.process_time)


def state_faults(bench: Bench, history: Sequence[Example], witness: Mismatch) -> list[Fault]:
    """The writes of earlier calls that change what the witness gives."""
    bench.reset(history)
    written = bench.state.changes()
    warm = bench.next_result(witness.example)
    carriers = []
    for slot in _one_of_each_name(written):
        bench.reset(history)
        for twin in written:
            if twin.name == slot.name:
                twin.restore()
        if differ(warm, bench.next_result(witness.example)):
            carriers.append(slot)
    if not carriers and differ(warm, bench.eager(witness.example)):
        carriers = _one_of_each_name(written)

    bench.reset()
    watchers = [slot.read for slot in carriers]
    writes = lines_that_change(watchers, lambda: [bench.next_result(e) for e in history])
    faults = []
    for slot, lines in zip(carriers, writes, strict=True):
        message = f"`{slot.name}` carries state from one call to the next"
        related = tuple(Related(span, "also written here") for span in lines[1:])
        faults.append(fault_at(bench, STATE_UPDATE, lines[:1], message, witness, related=related))
    return faults


def _one_of_each_name(slots: Sequence[StateSlot]) -> list[StateSlot]:
    return list({slot.name: slot for slot in reversed(slots)}.values())[::-1]


def differ(one: list[Tensor] | None, other: list[Tensor] | None) -> bool:
    if one is None or other is None:
        return one is not other
    return compare.difference(one, other) is not None


def randomness_faults(bench: Bench, exported: Exported, suspect: bool) -> list[Fault]:
    """Draws from Python, NumPy or the clock that change eager mode's result.

    With `suspect`, the artifact is already known to differ on its own example.
    """
    if not (bench.draws_python or bench.state.generators or suspect):
        return []
    example, start = exported.example, bench.settings.seed + 1
    tried: Iterable[int] = (start, start + 1)
    if bench.draws_python:
        tried = chain(range(start, start + _PYTHON_SEEDS), seeds.extreme_seeds(start))
    for seed in tried:
        other = bench.rerun(example, python_seed=seed)
        if other is not None and (found := compare.difference(bench.eager(example), other)):
            break
    else:
        return []
    noun = exported.artifact.target.noun
    proof = (
        f"two eager calls with the same input and torch seed disagree, and {noun} keeps one draw: "
        + found.describe("the second")
    )
    message, witness = (
        "this draw happens once, when the model is exported",
        Mismatch(example, proof),
    )
    draws = _draws(bench, example)
    return [fault_at(bench, PYTHON_RANDOMNESS, [span], message, witness) for span in draws]


def _draws(bench: Bench, example: Example) -> Iterator[Span]:
    clock_reads: list[Span] = []

    def on_call(frame: FrameType, event: str, function: Any) -> None:
        if (
            event == "c_call"
            and function in _CLOCKS
            and locate.is_user_file(frame.f_code.co_filename)
        ):
            clock_reads.append(locate.Site.of(frame).span)

    def call() -> None:
        with watching_python(on_call, by_line=False):
            bench.next_result(example)

    def positions() -> object:
        return seeds.python_states(), [seeds.generator_state(g) for g in bench.state.generators]

    bench.reset()
    seeds.seed_all(bench.settings.seed)
    (drawn,) = lines_that_change([positions], call)
    yield from drawn or dict.fromkeys(clock_reads)


def lines_that_change(
    watchers: Sequence[Callable[[], object]], call: Callable[[], object]
) -> list[list[Span]]:
    """For each watcher, the user's lines after which it reads differently."""
    found: list[dict[tuple[str, int], None]] = [{} for _ in watchers]
    running: list[tuple[str, int]] = []
    readings: list[object] = []

    def step(frame: FrameType, event: str, _: object) -> None:
        with internals.unobserved():
            now = [watch() for watch in watchers]
        for lines, old, new in zip(found, readings, now, strict=False):
            if running and old != new:
                lines[running[-1]] = None
        readings[:] = now
        if event == "call":
            running.append((frame.f_code.co_filename, frame.f_lineno))
        elif event == "return":
            running.pop()
        else:
            running[-1] = frame.f_code.co_filename, frame.f_lineno

    with watching_user_code(step):
        call()
    return [[locate.span_at(*place) for place in lines] for lines in found]
