"""Searches for the workarounds that make a model's file right, the least intrusive first."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from tslint import locate
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing import edits, examples, operators, outputs, repairs, switches
from tslint.dynamic.curing.edited_functions import EditedFiles, edited_functions
from tslint.dynamic.curing.plan import Attempt, Intrusion, Plan, Way
from tslint.dynamic.curing.uses import Use, uses_behind, uses_in
from tslint.dynamic.files.saving.saving import faults_to_cure
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.workarounds import Workarounds
from tslint.dynamic.runtime import compare, inputs

_MOST_EXPORTS = 16
_EAGER_CHECKS = 8
_OF_ONE_LINE = (Intrusion.OPERATOR, Intrusion.EDIT)
"""Ways that leave other lines alone, so that one export can try one for each fault."""

Export = Callable[[Workarounds], Attempt]


class Step(NamedTuple):
    fault: Fault
    way: Way

    @property
    def key(self) -> Hashable:
        return identity(self.fault), self.way


@dataclass(frozen=True)
class Cure:
    """The workarounds under which a file agreed with the unchanged model."""

    steps: Sequence[Step]
    plan: Plan
    workarounds: Workarounds
    attempt: Attempt


@dataclass
class _State:
    steps: tuple[Step, ...]
    attempt: Attempt
    faults: Sequence[Fault]
    """What is left after the steps."""
    tried: set[Hashable] = field(default_factory=set)


def identity(fault: Fault) -> Hashable:
    """Equal for a fault that another export shows again."""
    return locate.statement_key(fault.span), fault.code, fault.cause.operator


class Search:
    """Goes depth first: a step stays if its fault is gone, until what follows leads nowhere."""

    def __init__(self, bench: Bench, target: str, export: Export) -> None:
        self._bench, self._target, self._export = bench, target, export
        self._files = EditedFiles(bench.folder)
        self._end = time.monotonic() + bench.settings.timeout
        self.exports = 0
        self.left: Sequence[Fault] = ()
        """The fewest faults that any workarounds left."""

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._end

    def cure(self, plain: Attempt) -> Cure | None:
        route = self._bench.settings.capture_of(self._target)
        if found := self._from((), plain, route if self._target == "onnx" else self._target):
            return found
        faults = self._faults(plain)
        if route != "onnx" or not any(map(repairs.suits_the_tracer, (faults, self.left))):
            return None
        steps = (Step(faults[0], Way.of(Intrusion.REPAIR, repairs.LEGACY_EXPORTER)),)
        attempt, found = self._tried(steps)
        return found or self._from(steps, attempt, "onnx-legacy")

    def _from(self, start: tuple[Step, ...], first: Attempt, route: str) -> Cure | None:
        useless: set[Hashable] = set()
        stack, last = [_State(start, first, self._faults(first))], self.exports + _MOST_EXPORTS
        while stack and self.exports < last and not self.is_late:
            state = stack[-1]
            if not start and (not self.left or len(state.faults) <= len(self.left)):
                self.left = state.faults if state.steps or not self.left else self.left
            if not (batch := self._next_steps(state, route, useless)):
                stack.pop()
                continue
            attempt, found = self._tried((*state.steps, *batch))
            if found:
                return found
            faults = self._faults(attempt)
            left = set(map(identity, faults))
            helped = [step for step in batch if identity(step.fault) not in left]
            useless |= {step.key for step in batch if step not in helped}
            if len(helped) < len(batch):  # A new fault may come from a step that is dropped.
                faults = [fault for fault in state.faults if identity(fault) in left]
            if helped and faults:
                stack.append(_State((*state.steps, *helped), attempt, faults))
        return None

    def _next_steps(self, state: _State, route: str, useless: set[Hashable]) -> list[Step]:
        """One way that changes the whole export, or else a way for each faulty line."""
        plan, known = self._plan(state.steps), state.tried | {each.key for each in state.steps}
        options = [
            sorted(
                (step for step in steps if step.key not in known and step.key not in useless),
                key=lambda step: step.way.intrusion,
            )
            for fault in state.faults
            for steps in [(Step(fault, way) for way in self._ways(fault, state, plan, route))]
        ]
        # Another line's cure may take such a fault along, but that is worth one export only.
        stuck = (f for f, steps in zip(state.faults, options, strict=True) if not steps)
        if state.tried and any(fault.kind != "export" for fault in stuck):
            return []
        batch: list[Step] = []
        while any(options):
            steps = min(filter(None, options), key=lambda each: each[0].way.intrusion)
            step = steps.pop(0)
            is_alone = step.way.intrusion not in _OF_ONE_LINE
            if is_alone and batch:
                break
            if step.way in state.tried or (longer := step.way.added_to(plan)) is None:
                continue
            state.tried |= {step.key, step.way} if is_alone else {step.key}
            if longer == plan and not any(each.way == step.way for each in batch):
                continue
            if longer != plan and not self._keeps_eager_results(longer):
                useless.add(step.key)
                continue
            plan = longer
            batch.append(step)
            steps.clear()
            if is_alone:
                break
        return batch

    def _ways(self, fault: Fault, state: _State, plan: Plan, route: str) -> Iterator[Way]:
        bench, uses = self._bench, uses_behind(self._bench, fault, self._uses)
        yield from examples.other_examples(bench, fault, state.attempt)
        yield from switches.other_settings(bench, fault, [n for u in uses for n in u.call.inside])
        if fault.cause.stage == "output":
            yield from outputs.flat_output(bench)
        yield from operators.replacements(bench, fault, uses, route)
        yield from edits.edits(bench, fault, plan, self._target)
        if route == "onnx" and all(each.kind == "export" for each in state.faults):
            yield from repairs.repairs(fault, state.attempt)

    @cached_property
    def _uses(self) -> list[Use]:
        return uses_in(self._bench)

    def _tried(self, steps: Sequence[Step]) -> tuple[Attempt, Cure | None]:
        plan = self._plan(steps)
        workarounds = self._workarounds(plan)
        self.exports += 1
        attempt = self._export(workarounds)
        faults = tuple(map(self._files.in_originals, attempt.outcome.faults))
        attempt = replace(attempt, outcome=replace(attempt.outcome, faults=faults))
        if self._faults(attempt) or attempt.outcome.unchecked:
            return attempt, None
        ran = [set(self._bench.coverage.lines([each])) for each in attempt.matches]
        if any(edits.untested_side(step.fault, plan, ran) for step in steps):
            return attempt, None
        return attempt, Cure(steps, plan, workarounds, attempt)

    def _faults(self, attempt: Attempt) -> list[Fault]:
        return faults_to_cure(self._bench, attempt.outcome)

    def _plan(self, steps: Sequence[Step]) -> Plan:
        plan = Plan()
        for step in steps:
            plan = step.way.added_to(plan) or plan
        return plan

    def _workarounds(self, plan: Plan) -> Workarounds:
        edited = (edited_functions(self._bench, *each) for each in plan.sources.items())
        parts = (*plan.chosen.values(), *(each for functions in edited for each in functions))
        return Workarounds(parts, {"compile": self._files.compile})

    def _keeps_eager_results(self, plan: Plan) -> bool:
        """Spares an export for most ways that are wrong."""
        bench, workarounds = self._bench, self._workarounds(plan)
        small = (each for each in bench.probes if bench.planner.is_small(inputs.shapes(each)))
        given = [bench.example] if bench.writes_state else list(small)[:_EAGER_CHECKS]
        try:
            with bench.working_round(workarounds):
                model = bench.fresh()
            results = [compare.leaves(bench.call(model, each)) for each in given]
        except (Exception, Unchecked):
            return False
        return not any(map(compare.difference, map(bench.eager, given), results))
