"""Exports a refused model again and again, so that one run shows all that is refused."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from tslint import locate
from tslint.catalogue.data import UNTRACED_ALIAS
from tslint.catalogue.export import EXPORT_FAILURE
from tslint.core.finding import Related
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Refusal, Unchecked
from tslint.dynamic.records.results import Fault, Lack
from tslint.dynamic.runtime import machine
from tslint.dynamic.targets.program import errors, libraries
from tslint.dynamic.targets.program.capture import GuardedExport
from tslint.dynamic.targets.refused import causes, crashes, idioms, layers
from tslint.dynamic.targets.refused.detour import Detour, OutOfTime, StandIn
from tslint.dynamic.targets.refused.strict import without_followed_reads

Export = Callable[[Detour | None], GuardedExport]

_MOST_EXPORTS = 24
_SHARE_OF_TIMEOUT = 0.5
"""The time for all targets' retries together. A timeout would lose the known refusals."""
_CAPTURE_SHARE = 1 / 3
"""The share of the time left that one export's capture gets, as only it can be cut short."""
_NO_TIME = "there was no time to look behind these refusals; raise `--timeout` to see them all"


class Retries:
    """The exports of one model for one target, and the time that is left for more."""

    def __init__(
        self, bench: Bench, step: str, route: idioms.Route, stand_in: StandIn | None = None
    ) -> None:
        self._bench, self.detour = bench, Detour(bench, step, route, stand_in)
        targets = bench.subject.targets or bench.settings.targets
        self._end = time.monotonic() + bench.settings.timeout * _SHARE_OF_TIMEOUT / len(targets)
        self._seconds = 0.0
        """How long the last export took."""
        self._is_late = False

    def exported(self, export: Export) -> GuardedExport:
        """Exports once with nothing in the way, and again round each refusal if there is one.

        Raises `Refusal`, with all that was found, if there is no way round.
        """
        bench, detour = self._bench, self.detour
        if detour.route == "onnx" and (
            writes := crashes.crashing_writes(bench, detour.step, lambda: export(None))
        ):
            raise Refusal(*writes)
        try:
            return self._timed(export, None)
        except Refusal as refusal:
            machine.note(refusal)
            first = refusal
        detour.learn(first)
        # With real values, torch fails on `.data` in a way that hides the cause.
        is_alias = any(fault.code == UNTRACED_ALIAS.code for fault in first.faults)
        is_last = is_alias or isinstance(first, errors.DeadEnd)
        exported, last = (None, None) if is_last else self._retried(export)
        found = [*detour.faults, *_final_faults(detour, last)]
        earlier = [fault for fault in first.faults if not _is_found_again(bench, fault, found)]
        faults = [*causes.advised(bench, earlier, detour.route), *found]
        faults = layers.with_layer_causes(bench, faults, detour.route)
        if detour.route == "onnx":
            faults = without_followed_reads(bench, faults)
        distinct = {(fault.code, fault.span): fault for fault in reversed(faults)}
        faults = [libraries.at_own_call(bench, fault) for fault in reversed(distinct.values())]
        faults = [_with_neighbours(fault, faults) for fault in faults]
        if exported is None:
            raise Refusal(
                *faults, remarks=(_NO_TIME,) if self._is_late else ()
            ) from first.__cause__
        return _with_refusals(exported, detour, faults)

    def faults_that_stop(self, export: Export) -> list[Fault]:
        """The further faults that must be worked around to get a stricter `export` through."""
        known = len(self.detour.faults)
        exported, _ = self._retried(export)
        return self.detour.faults[known:] if exported else []

    def _retried(self, export: Export) -> tuple[GuardedExport | None, Refusal | None]:
        """The export that got through, or else the refusal that there is no way round."""
        detour = self.detour
        is_strict = self._bench.subject.options.get("strict")  # Dynamo would run the detour too.
        for _ in range(0 if is_strict else _MOST_EXPORTS):
            now, before = time.monotonic(), detour.progress
            if now + self._seconds > self._end:
                self._is_late = True
                break
            detour.deadline = now + (self._end - now) * _CAPTURE_SHARE
            try:
                return self._timed(export, detour), None
            except (OutOfTime, Unchecked) as stop:
                self._is_late = isinstance(stop, OutOfTime)
                break
            except Refusal as refusal:
                detour.learn(refusal)
                if detour.progress == before:
                    return None, refusal
        return None, None

    def _timed(self, export: Export, detour: Detour | None) -> GuardedExport:
        start = time.monotonic()
        try:
            return export(detour)
        finally:
            self._seconds = time.monotonic() - start
            self.detour.deadline = math.inf  # A later search may export with it too.


def _final_faults(detour: Detour, refusal: Refusal | None) -> list[Fault]:
    """The faults that stopped the last export, unless the detour itself may have caused them."""
    if refusal is None or detour.has_guessed or errors.arose_in_tslint(refusal):
        return []
    known = {locate.statement_key(fault.span) for fault in detour.faults}
    faults = [
        fault
        for fault in refusal.faults
        if fault.span != detour.bench.entry_span and locate.statement_key(fault.span) not in known
        if Lack.SIZES not in fault.cause.lacks
    ]
    return causes.advised(detour.bench, faults, detour.route) if known else []


def _is_found_again(bench: Bench, fault: Fault, found: Sequence[Fault]) -> bool:
    """Whether a retry has placed this fault of the first export, which knew only its `forward`."""
    spans = (
        span
        for each in found
        for span in (each.span, *each.callers, *(item.span for item in each.related))
    )
    places = set(map(locate.statement_key, spans))
    is_unplaced = fault.span == bench.entry_span
    return bool(found) and (is_unplaced or locate.statement_key(fault.span) in places)


def _with_neighbours(fault: Fault, faults: Sequence[Fault]) -> Fault:
    """Adds the statement's other refused operators, as the report has one finding for it."""
    here = locate.statement_key(fault.span)
    others = {
        each.message: each
        for each in faults
        if each.code == fault.code == EXPORT_FAILURE.code and each.message != fault.message
        if locate.statement_key(each.span) == here
    }
    related = (
        Related(each.span, "; ".join(filter(None, (f"also, {each.message}", each.help))))
        for each in others.values()
    )
    return replace(fault, related=(*fault.related, *(replace(r, is_cure=True) for r in related)))


def _with_refusals(exported: GuardedExport, detour: Detour, faults: list[Fault]) -> GuardedExport:
    exported.faults[:0] = faults
    exported.worked_around = True
    if detour.has_guessed:
        exported.is_altered = True
        exported.guards = [
            guard
            for guard in exported.guards
            if guard.enforced and (guard.from_python or not detour.has_frozen)
        ]
        exported.remarks.append(
            "past the refusals, only the way that the example takes was exported, "
            "and values were not judged"
        )
    return exported
