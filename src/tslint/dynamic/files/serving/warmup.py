"""Times the first calls of a loaded model, and the switches that shorten them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from statistics import median
from time import perf_counter

import torch

from tslint.catalogue.deploy import SLOW_FIRST_CALLS
from tslint.dynamic.files.serving.saved import Saved
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.raised import first_line
from tslint.dynamic.records.results import Checked
from tslint.internals import torchscript

_CALLS = 7
_STEADY_CALLS = 3
_ROUNDS = 3
_PATIENCE = 2.0
"""Seconds after which one setting gets no further round."""
_STALL_FACTOR = 2.5
_STALL_SECONDS = 0.005
_JITTER_SECONDS = 0.0005


@contextmanager
def _no_fusion_attempts() -> Iterator[None]:
    previous = torchscript.set_fusion_strategy([("STATIC", 0)])
    try:
        yield
    finally:
        torchscript.set_fusion_strategy(previous)


@dataclass(frozen=True)
class Switch:
    python: str | None
    """The switch as Python code. None where torch has removed the function."""
    cpp: str
    applied: Callable[[], AbstractContextManager[object]]


SWITCHES = (
    Switch(
        "with torch.jit.optimized_execution(False)",
        "torch::jit::GraphOptimizerEnabledGuard guard(false);",
        torchscript.unoptimised,
    ),
    Switch(
        None,
        "torch::jit::FusionStrategy none{{torch::jit::FusionBehavior::STATIC, 0}}; "
        "torch::jit::setFusionStrategy(none);",
        _no_fusion_attempts,
    ),
)


@dataclass(frozen=True)
class Timings:
    seconds: Sequence[float]

    @property
    def steady(self) -> float:
        return median(self.seconds[-_STEADY_CALLS:])

    def slow_calls(self, steady: float, margin: float = _JITTER_SECONDS) -> int:
        """How many calls pass before the model has settled."""
        limit = max(_STALL_FACTOR * steady, steady + margin)
        early = self.seconds[:-_STEADY_CALLS]
        return max((number for number, taken in enumerate(early, 1) if taken > limit), default=0)

    def __str__(self) -> str:
        shown = self.seconds[: max(2, self.slow_calls(self.steady))]
        first = ", ".join(_milliseconds(taken) for taken in shown)
        return f"the first calls take {first} ms, and later ones {_milliseconds(self.steady)} ms"


def check_warmup(saved: Saved) -> Checked:
    """Times the first calls. It gives notes and remarks: a timing never decides a verdict."""
    try:
        default = _measure(saved, nullcontext)
    except Exception as error:
        return Checked(remarks=(f"the first calls were not timed: {first_line(error)}",))
    if not default.slow_calls(default.steady, _STALL_SECONDS):
        return Checked(remarks=(f"no stall on {saved.device}: {default}",))
    switched = []
    for switch in SWITCHES:
        with suppress(Exception):
            switched.append((switch, _measure(saved, switch.applied)))
    message, proof, advice = describe_stall(default, switched)
    return Checked(
        (saved.fault(SLOW_FIRST_CALLS, message, f"on {saved.device}, {proof}", help=advice),)
    )


def describe_stall(
    default: Timings, switched: Sequence[tuple[Switch, Timings]]
) -> tuple[str, str, str]:
    """The message, the figures and the advice."""
    needed = default.slow_calls(default.steady)
    calls = "1 warm-up call" if needed == 1 else f"{needed} warm-up calls"
    worst = max(default.seconds) / default.steady
    message = f"the loaded model needs {calls}: until then it is up to {worst:.0f} times slower"
    advice = f"make {calls} on a typical input before serving"
    ranked = sorted(
        switched, key=lambda item: (item[1].slow_calls(default.steady), sum(item[1].seconds))
    )
    if not ranked or sum(ranked[0][1].seconds[:needed]) > 0.7 * sum(default.seconds[:needed]):
        return message, f"{default}; no switch shortens them", advice
    switch, timings = ranked[0]
    left = timings.slow_calls(default.steady)
    effect = (
        "shorten" if left >= needed else "remove all but the first call of" if left else "remove"
    )
    in_python = f"`{switch.python}` in Python, " if switch.python else ""
    return (
        message,
        f"{default}; with the switch, {timings}",
        f"{advice}, or {effect} the stall: {in_python}`{switch.cpp}` in C++",
    )


def _measure(saved: Saved, setting: Callable[[], AbstractContextManager[object]]) -> Timings:
    """The best of a few loads for each call, so that a busy machine does not pass for a stall."""
    rounds: list[list[float]] = []
    while len(rounds) < _ROUNDS and sum(map(sum, rounds)) < _PATIENCE:
        with setting(), saved.seeded():
            artifact = saved.load()
            rounds.append([_time(artifact, saved.placed(), saved.device) for _ in range(_CALLS)])
    return Timings([min(attempts) for attempts in zip(*rounds, strict=True)])


def _time(artifact: Artifact, given: Example, device: str) -> float:
    started = perf_counter()
    artifact.run(given)
    if device.startswith("cuda"):
        torch.cuda.synchronize(device)
    return perf_counter() - started


def _milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:.{0 if seconds >= 0.01 else 1 if seconds >= 0.001 else 2}f}"
