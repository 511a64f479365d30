"""Searches for the workarounds that make a model's file right, the least intrusive first."""

import time
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tslint import locate
from tslint.core.rule import FROZEN_KINDS
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing import edits, examples, operators, outputs, repairs, switches, weights
from tslint.dynamic.curing.doubts import lost_values, untested_side
from tslint.dynamic.curing.edited_functions import EditedFiles, edited_functions
from tslint.dynamic.curing.plan import Attempt, Intrusion, Plan, Way
from tslint.dynamic.curing.uses import Use, uses_behind, uses_in
from tslint.dynamic.files.saving.saving import faults_to_cure
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.workarounds import Workarounds
from tslint.dynamic.runtime import compare, inputs

_MOST_EXPORTS = 16
_EAGER_CHECKS = 8
_OF_ONE_LINE = (Intrusion.OPERATOR, Intrusion.EDIT)
"""Ways that leave other lines alone, so that one export can try one for each fault."""

Export = Callable[[Workarounds], Attempt]


@dataclass(frozen=True)
class Step:
    fault: Fault = field(compare=False)
    way: Way
    aim: Hashable = field(init=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "aim", identity(self.fault))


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
    useless: set[Step] = field(default_factory=set)
    """The steps that left their fault as it was, here or on the way here."""
    tried: set[Step | Way] = field(default_factory=set)

    def after(self, batch: Sequence[Step], attempt: Attempt, faults: list[Fault]) -> "_State":
        """The state with those steps of the batch that got somewhere."""
        left, known = set(map(identity, faults)), {identity(each)[0] for each in self.faults}
        self.useless |= {step for step in batch if step.aim in left}
        # A size that one line held fixed shows the faults of later lines once it is free.
        uncovers = any(f.kind in FROZEN_KINDS and identity(f)[0] not in known for f in faults)
        # Likewise, an operator is replaced only once its size is free.
        waiting = {each for each in self.useless if each.way.intrusion is Intrusion.OPERATOR}
        awaited = {each.aim for each in waiting}
        kept = [
            step
            for step in batch
            if step not in self.useless
            or (step.way.intrusion is Intrusion.EDIT and (uncovers or step.aim in awaited))
        ]
        if len(kept) < len(batch):  # A new fault may come from a step that is dropped.
            faults = [fault for fault in self.faults if identity(fault) in left]
        has_edit = any(step.way.intrusion is Intrusion.EDIT for step in kept)
        useless = self.useless - waiting if has_edit else set(self.useless)
        return _State((*self.steps, *kept), attempt, faults, useless)


def identity(fault: Fault) -> tuple[Hashable, ...]:
    """Equal for a fault that another export shows again."""
    return locate.statement_key(fault.span), fault.code, fault.cause.operator


class Search:
    """Goes depth first: a step stays if its fault is gone, until what follows leads nowhere."""

    def __init__(self, bench: Bench, target: str, export: Export) -> None:
        self._bench, self._target, self._export = bench, target, export
        self._files = EditedFiles(bench.folder)
        self._end = time.monotonic() + bench.settings.timeout
        self._plain: Sequence[Fault] = ()
        self._plans: dict[tuple[Step, ...], Plan] = {(): Plan()}
        self.exports = 0
        self.left: Sequence[Fault] = ()
        """The fewest faults that any workarounds left."""
        self.doubt: str | None = None
        """Why a file that showed no fault was still not ready."""

    @property
    def is_late(self) -> bool:
        return time.monotonic() > self._end

    def cure(self, plain: Attempt) -> Cure | None:
        route = self._bench.settings.capture_of(self._target)
        faults = self.left = self._plain = self._faults(plain)
        if found := self._from((), plain, route if self._target == "onnx" else self._target):
            return found
        if route != "onnx" or not any(map(repairs.suits_the_tracer, (faults, self.left))):
            return None
        steps = (Step(faults[0], Way.of(Intrusion.REPAIR, repairs.LEGACY_EXPORTER)),)
        attempt, found = self._tried(steps)
        return found or self._from(steps, attempt, "onnx-legacy")

    def _from(self, start: tuple[Step, ...], first: Attempt, route: str) -> Cure | None:
        stack, last = [_State(start, first, self._faults(first))], self.exports + _MOST_EXPORTS
        while stack and self.exports < last and not self.is_late:
            state = stack[-1]
            if not (batch := self._next_steps(state, route)):
                stack.pop()
                continue
            attempt, found = self._tried((*state.steps, *batch))
            if found:
                return found
            later = state.after(batch, attempt, self._faults(attempt))
            if later.faults and later.steps != state.steps:
                stack.append(later)
                if not start and len(later.faults) <= len(self.left):
                    self.left = later.faults
        return None

    def _next_steps(self, state: _State, route: str) -> list[Step]:
        """One way that changes the whole export, or else a way for each faulty line."""
        plan = start = self._plan(state.steps)
        known, options = {*state.tried, *state.useless, *state.steps}, []
        for fault in state.faults:
            ways = sorted(self._ways(fault, state, plan, route), key=lambda way: way.intrusion)
            steps = (Step(fault, way) for way in ways if way not in known)
            options.append([step for step in steps if step not in known])
        # Another line's cure may take such a fault along, but that is worth one export only.
        stuck = (f for f, left in zip(state.faults, options, strict=True) if not left)
        if state.tried and any(fault.kind != "export" for fault in stuck):
            return []
        batch: list[Step] = []
        while any(options):
            left = min(filter(None, options), key=lambda each: each[0].way.intrusion)
            step = left.pop(0)
            is_alone = step.way.intrusion not in _OF_ONE_LINE
            if is_alone and batch:
                break
            if step.way.intrusion is Intrusion.EDIT and edits.is_edited(step.fault, start, plan):
                left.clear()  # Another fault's edit took in its line.
                continue
            longer = step.way.added_to(plan)
            state.tried.add(step.way if is_alone else step)
            if longer is None or longer == start:
                continue
            if longer != plan and not self._keeps_eager_results(longer):
                state.useless.add(step)
                continue
            plan = longer
            batch.append(step)
            left.clear()
            if is_alone:
                break
        return batch

    def _ways(self, fault: Fault, state: _State, plan: Plan, route: str) -> Iterator[Way]:
        bench, uses = self._bench, uses_behind(self._bench, fault, self._uses)
        yield from examples.other_examples(bench, fault, state.attempt)
        yield from switches.other_settings(bench, fault, [n for u in uses for n in u.call.inside])
        if fault.cause.stage == "output":
            yield from outputs.flat_output(bench)
        yield from weights.real_calls(bench, fault, uses, self._uses)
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
        if self._faults(attempt):
            return attempt, None
        cured = [
            fault
            for fault in (*self._plain, *(step.fault for step in steps))
            if not weights.settles(plan, fault, uses_behind(self._bench, fault, self._uses))
        ]
        if doubt := (
            attempt.outcome.unchecked
            or lost_values(self._bench, plan, self._uses)
            or untested_side(self._bench, cured, plan, attempt.matches)
        ):
            self.doubt = doubt
            return attempt, None
        return attempt, Cure(steps, plan, workarounds, attempt)

    def _faults(self, attempt: Attempt) -> list[Fault]:
        faults = faults_to_cure(self._bench, attempt.outcome)
        return list({identity(fault): fault for fault in reversed(faults)}.values())[::-1]

    def _plan(self, steps: Sequence[Step]) -> Plan:
        """Kept for each run of steps, as an edit works out its rewrites to add itself."""
        if (key := tuple(steps)) not in self._plans:
            earlier = self._plan(key[:-1])
            self._plans[key] = key[-1].way.added_to(earlier) or earlier
        return self._plans[key]

    def _workarounds(self, plan: Plan) -> Workarounds:
        edited = (edited_functions(self._bench, *each) for each in plan.sources.items())
        parts = [*plan.chosen.values()]
        for each in (each for functions in edited for each in functions):
            said = dict.fromkeys(edit for edit in plan.edits if edit.startswith(each.summary))
            parts.append(replace(each, summary="; it also ".join(said) or each.summary))
        names = {"compile": self._files.compile}
        return Workarounds(tuple(parts), names, self._files.statement_on_disk)

    def _keeps_eager_results(self, plan: Plan) -> bool:
        """Spares an export for most ways that are wrong."""
        bench, workarounds = self._bench, self._workarounds(plan)
        small = (each for each in bench.probes if bench.planner.is_small(inputs.shapes(each)))
        given = [bench.example] if bench.writes_state else list(small)[:_EAGER_CHECKS]
        try:
            with bench.working_round(workarounds):
                model = bench.fresh()
            results = [compare.leaves(bench.call(model, each)) for each in given]
        except Exception:
            return False
        return not any(map(compare.difference, map(bench.eager, given), results))
