"""The part of an exporter that reasons from the guards of `torch.export`."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence

from tslint.catalogue import RULES, data
from tslint.core.finding import Finding
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import entered, reached
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging.modes import mode_faults
from tslint.dynamic.records.artifact import Mismatch
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Fault
from tslint.dynamic.targets.base import Exporter
from tslint.dynamic.targets.program import capture, libraries
from tslint.dynamic.targets.program.capture import GuardedExport
from tslint.dynamic.targets.program.sources import data_attributes
from tslint.dynamic.targets.refused import causes
from tslint.dynamic.tracing.clearing import ENOUGH_FLIPS
from tslint.locate import statement_key


class GuardedExporter(Exporter[GuardedExport]):
    @abstractmethod
    def blamed(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        """The faults that guards or frozen values show, and the mismatches that are left."""

    def search(self, bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
        """A costlier look at a mismatch that no guard explains."""
        asks_as = "trace" if self.traces(bench) else self.target.capture
        message = f"this write through `.data` is missing from {self.target.noun}"
        return mode_faults(bench, asks_as, mismatch, exported.artifact) or [
            fault_at(bench, data.UNTRACED_ALIAS, [span], message, mismatch)
            for span in data_attributes(bench, written=True)
        ]

    def further_inputs(self, bench: Bench, exported: GuardedExport) -> Iterable[Example]:
        return capture.breaking_inputs(bench, exported)

    def explain(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> Iterable[Fault]:
        faults, unexplained = self.blamed(bench, exported, mismatches)
        while unexplained and not exported.explained:
            found = self.search(bench, exported, unexplained[0])
            faults += found
            if not found or not all(fault.is_note for fault in found):
                break
            del unexplained[0]
        real = [fault for fault in faults if not fault.is_note]
        exported.harmed = bool(real or unexplained)
        # Notes alone would pass an unexplained mismatch off as out of range.
        told = real if exported.harmed or exported.worked_around else faults[:1]
        distinct = {statement_key(fault.span): fault for fault in reversed(told)}
        advised = causes.advised(bench, list(distinct.values()), self.route(bench))
        return [libraries.at_own_call(bench, fault) for fault in advised]

    def clear(
        self,
        bench: Bench,
        exported: GuardedExport,
        matches: Sequence[Example],
        suspects: Sequence[Finding],
    ) -> Iterator[Clearance]:
        ran = reached(bench, suspects)
        if exported.worked_around:
            return
        for finding in entered(bench, self.refusals(suspects)):
            yield Clearance(finding.code, finding.span, "it exports, saves and loads")
        if exported.harmed or exported.explained:
            return
        specs = bench.subject.specs
        declared = bool(specs) and all(spec.dims is not None for spec in specs)
        tried = [bench.sizes(example) for example in matches]
        for finding in ran:
            reads_values = finding.kind == "data" and finding.code != data.UNTRACED_ALIAS.code
            if reads_values and not self.traces(bench):
                yield Clearance(finding.code, finding.span, "it exports without reading a value")
            if RULES[finding.code].changes_values and matches:
                yield Clearance(finding.code, finding.span, "its results agree with eager mode")
            if not RULES[finding.code].leaves_guard:
                continue
            here = statement_key(finding.span)
            guards = [
                guard
                for guard in exported.guards
                if any(statement_key(site.expression) == here for site in guard.sites)
            ]
            flips = [0 if each.specialises else sum(map(each.fails, tried)) for each in guards]
            if min(flips, default=0) >= ENOUGH_FLIPS:
                yield Clearance(finding.code, finding.span, "its outcome changed, with no harm")
            elif declared and not guards and not self.traces(bench):
                reason = "it constrains no dimension that is declared to vary"
                yield Clearance(finding.code, finding.span, reason, only_fixed_dims=True)

    def route(self, bench: Bench) -> causes.Route:
        return "onnx-legacy" if self.traces(bench) else self.target.name

    def traces(self, bench: Bench) -> bool:
        """Whether the export was made by tracing, and so has no guards to go by."""
        return False
