"""The part of an exporter that reasons from the guards of `torch.export`."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

import torch

from tslint.catalogue import RULES, data, shape
from tslint.core.finding import Finding
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import entered, reached
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging.modes import mode_faults
from tslint.dynamic.records.artifact import Diagnosis, Explanation, Mismatch, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Fault
from tslint.dynamic.targets.base import Exporter, one_per_statement
from tslint.dynamic.targets.program import capture, dropped_guards, libraries
from tslint.dynamic.targets.program.capture import GuardedExport
from tslint.dynamic.targets.program.guard_faults import guard_faults
from tslint.dynamic.targets.program.guards import Guard
from tslint.dynamic.targets.program.sources import data_writes
from tslint.dynamic.targets.refused import causes, idioms
from tslint.dynamic.targets.refused.detour import Detour
from tslint.dynamic.targets.refused.retries import Retries
from tslint.dynamic.tracing.clearing import ENOUGH_FLIPS
from tslint.locate import statement_key

STEP = "torch.export.export"


class GuardedExporter(Exporter[GuardedExport]):
    """By default its file drops the guards, and so runs on inputs that break one."""

    @property
    def route(self) -> idioms.Route:
        """The name under which the tables of operators and cures know this way to a file."""
        return self.target.name if self.capture == self.target.capture else self.capture

    def export(self, bench: Bench) -> GuardedExport:
        way: Any = "strict export" if bench.subject.options.get("strict") else "export"
        if reason := capture.missing_export() or capture.guards_failure(way):
            raise Unchecked(reason)
        return Retries(bench, STEP, self.route).exported(partial(self.attempt, bench))

    @abstractmethod
    def attempt(self, bench: Bench, detour: Detour | None) -> GuardedExport:
        """Exports, saves and loads once, going round the refusals that `detour` knows."""

    def blamed(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        """The faults that guards or frozen values show, and the mismatches that are left."""
        found = dropped_guards.harmful_guards(bench, exported, mismatches)
        faults = [fault for each, guards in found for fault in guard_faults(bench, guards, each)]
        return faults, [each for each, guards in found if not guards]

    def search(self, bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
        """A costlier look at a mismatch that no guard explains."""
        message = f"this write through `.data` is missing from {self.target.noun}"
        return mode_faults(bench, self.capture, mismatch, exported.artifact) or [
            fault_at(bench, data.UNTRACED_ALIAS, [span], message, mismatch, help=advice)
            for span, advice in data_writes(bench)
        ]

    def further_inputs(self, bench: Bench, exported: GuardedExport) -> Iterable[Example]:
        return dropped_guards.further_inputs(bench, exported)

    def explain(
        self,
        bench: Bench,
        exported: GuardedExport,
        mismatches: Sequence[Mismatch],
        *,
        is_explained: bool,
    ) -> Explanation:
        faults, unexplained = self.blamed(bench, exported, mismatches)
        while unexplained and not is_explained:
            found = self.search(bench, exported, unexplained[0])
            faults += found
            if not found or not all(fault.is_note for fault in found):
                break
            del unexplained[0]
        real = [fault for fault in faults if not fault.is_note]
        # Notes alone would pass an unexplained mismatch off as out of range.
        told = real if real or unexplained or exported.worked_around else faults[:1]
        advised = causes.advised(bench, one_per_statement(told), self.route)
        return Explanation([libraries.at_own_call(bench, fault) for fault in advised], unexplained)

    def clear(
        self,
        bench: Bench,
        exported: GuardedExport,
        diagnosis: Diagnosis,
        suspects: Sequence[Finding],
    ) -> Iterator[Clearance]:
        ran = reached(bench, suspects)
        for finding in (each for each in ran if each.kind == "device"):
            yield Clearance(finding.code, finding.span, f"it runs on {bench.settings.device}")
        if exported.worked_around:
            return
        for finding in entered(bench, self.refusals(suspects)):
            yield Clearance(finding.code, finding.span, "it exports, saves and loads")
        if diagnosis.is_harmed:
            return
        for finding in ran if diagnosis.matches else ():
            if RULES[finding.code].changes_values:
                yield Clearance(finding.code, finding.span, "its results agree with eager mode")
        yield from self.cleared_by_guards(bench, exported, diagnosis.matches, ran)

    def cleared_by_guards(
        self,
        bench: Bench,
        exported: GuardedExport,
        matches: Sequence[Example],
        ran: Sequence[Finding],
    ) -> Iterable[Clearance]:
        """The findings that an export refutes, as it reads no value and guards each size."""
        # A cured file refutes nothing, and is as free as its guards say. But where not even
        # the batch varies, the probes have missed what does.
        has_batch = any((0, 0) in dim.axes for dim in bench.dims)
        are_dims_known = bench.subject.is_declared or (bench.workarounds and has_batch)
        tried = [bench.sizes(example) for example in matches]
        for finding in ran:
            if finding.kind == "data" and finding.code != data.UNTRACED_ALIAS.code:
                yield Clearance(finding.code, finding.span, "it exports without reading a value")
            if finding.subject == shape.STRIDES:
                yield Clearance(finding.code, finding.span, "it exports, saves and loads")
            if not RULES[finding.code].leaves_guard:
                continue
            here, statement = statement_key(finding.span), bench.workarounds.statement_on_disk
            guards = [
                guard
                for guard in exported.guards
                if any(statement(site.expression) == here for site in guard.sites)
            ]
            flips = [0 if each.specialises else sum(map(each.fails, tried)) for each in guards]
            if min(flips, default=0) >= ENOUGH_FLIPS:
                yield Clearance(finding.code, finding.span, "its outcome changed, with no harm")
            elif are_dims_known and not guards:
                reason = "it constrains no dimension that is declared to vary"
                yield Clearance(finding.code, finding.span, reason, only_fixed_dims=True)


def exported_program(
    bench: Bench,
    module: Any,
    call: Example,
    detour: Detour | None,
    largest: Mapping[str, int] | None = None,
) -> tuple[Any, list[Guard]]:
    """Calls `torch.export.export`. Gives the program and its guards."""
    export = partial(torch.export.export, strict=bool(bench.subject.options.get("strict")))
    with detour.around(module) if detour else nullcontext():
        return capture.exported_with_guards(bench, STEP, module, call, export, largest)
