"""Inputs and blame for files that drop their guards, and so run on inputs that break one."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch

from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.specs import NamedSizes
from tslint.dynamic.runtime import compare, inputs, seeds
from tslint.dynamic.runtime.precision import exact_arithmetic
from tslint.dynamic.targets.program.capture import GuardedExport, breaking_inputs
from tslint.dynamic.targets.program.guards import Guard
from tslint.dynamic.tracing.blame import Blame
from tslint.dynamic.tracing.flips import flipping_inputs, is_within_reach, note_unreached
from tslint.dynamic.tracing.tracer import Tracer
from tslint.locate import statement_key


def further_inputs(bench: Bench, exported: GuardedExport) -> Iterator[Example]:
    tracer = Tracer(bench)
    yield from breaking_inputs(bench, exported)
    yield from _far_inputs(tracer, exported)
    # A size held at one number leaves no guard for what Python then does with it.
    if any(each.steers and each.specialises for each in exported.guards):
        yield from flipping_inputs(tracer, exported)
    else:
        note_unreached(tracer, exported)


def _far_inputs(tracer: Tracer, exported: GuardedExport) -> Iterator[Example]:
    bench = tracer.bench
    start = bench.sizes(exported.example)
    for guard in (guard for guard in exported.guards if guard.steers and not guard.specialises):
        nearest = next(guard.breaking_sizes(start), start)
        size = max((n for name, n in nearest.items() if n > start[name]), default=0)
        plans = list(_plans(bench, guard, start, size)) if size else []
        affordable = [plan for plan in plans if _is_affordable(tracer, start, plan)]
        yield from map(bench.resized, affordable)
        if plans and not affordable:
            tracer.unreached.add(size)


def _plans(bench: Bench, guard: Guard, start: NamedSizes, size: int) -> Iterator[NamedSizes]:
    """Sizes at and well past a guard's limit. The last grows all sides, for `h > 9 and w > 9`."""
    own = [dim for dim in bench.dims if dim.name in guard.dims]
    sides = [dim for dim in bench.dims if dim in own or dim.is_spatial]
    for dims, factor in ((own, 1), (own, 4), (own, 1.25), (sides, 1.25)):
        plan = {**start, **{dim.name: dim.nearest(factor * size) for dim in dims}}
        if guard.fails(plan):
            yield plan


def _is_affordable(tracer: Tracer, start: NamedSizes, plan: NamedSizes) -> bool:
    grown = (dim for dim in tracer.bench.dims if plan[dim.name] != start[dim.name])
    return is_within_reach(tracer, {dim: plan[dim.name] for dim in grown})


def harmful_guards(
    bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
) -> list[tuple[Mismatch, list[Guard]]]:
    """For each mismatch, the guards that it breaks and that its difference follows."""
    failing = [mismatch.example for mismatch in mismatches]
    passed = [bench.sizes(probe) for probe in bench.probes if probe not in failing]
    program, start = Unguarded(exported), bench.sizes(exported.example)
    replays, failed = Blame(Tracer(bench), exported.example), list(map(bench.sizes, failing))
    found = []
    for mismatch, sizes in zip(mismatches, failed, strict=True):
        nearer = [other for other in failed if _is_nearer(other, sizes, start)]
        broken = [
            guard
            for guard in exported.guards
            if guard.fails(sizes) and _may_explain(bench, guard, passed, nearer)
        ]
        if broken and program.is_right(bench, mismatch.example):
            broken = []  # What was recorded is right, so the harm came with its translation.
        if any(guard.from_python for guard in broken):
            harmless = replays.harmless(mismatch)
            broken = [g for g in broken if statement_key(g.sites[0].span) not in harmless]
        always = [guard for guard in broken if not any(map(guard.fails, passed))]
        found.append((mismatch, always or broken))
    return found


def _is_nearer(one: NamedSizes, other: NamedSizes, start: NamedSizes) -> bool:
    """Whether `one` differs from the example in only some of the dimensions that `other` does."""
    moved = [{name for name in start if sizes[name] != start[name]} for sizes in (one, other)]
    return moved[0] < moved[1]


def _may_explain(
    bench: Bench, guard: Guard, passed: Sequence[NamedSizes], nearer: Sequence[NamedSizes]
) -> bool:
    """Whether a broken guard may be the cause of a mismatch.

    `nearer` are failing sizes closer to the example. If one keeps the guard, the fault needs none.
    """
    is_needed, is_enough = all(map(guard.fails, nearer)), not any(map(guard.fails, passed))
    if guard.steers:
        return guard.from_python or is_needed or is_enough
    # An operator that sees a size of 1 seldom builds it into the graph.
    holds_one = guard.specialises and guard.requires_one and bool(guard.sites)
    return holds_one and is_needed and is_enough and not (bench.writes_state or guard.from_python)


class Unguarded:
    """The program that a file was translated from, run by torch without its guards."""

    def __init__(self, exported: GuardedExport) -> None:
        self._program = exported.program
        self._module: Any = None

    def is_right(self, bench: Bench, example: Example) -> bool:
        if bench.writes_state:
            return False
        try:
            self._module = self._module or self._program.module()
            seeds.seed_all(bench.settings.seed)
            with torch.no_grad(), exact_arithmetic(on_gpu=bench.on_real_gpu):
                got = _Interpreter(self._module).run(
                    *bench.arguments(inputs.copied(example)), enable_io_processing=False
                )
        except Exception:
            return False
        return not compare.difference(bench.eager(example), compare.leaves(got))


class _Interpreter(torch.fx.Interpreter):
    def run_node(self, n: torch.fx.Node) -> Any:
        checks = "assert" in str(n.target) or "guards" in str(n.target)
        return None if checks else super().run_node(n)
