"""Stands in for a target's exporter, and gives the user's own file in place of a new export.

The target's exporter is asked only for what the file cannot show: the line behind a difference.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from tslint.catalogue import RULES, export_call
from tslint.core.finding import Finding
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.executed import entered, reached
from tslint.dynamic.files import axes, causes, loading, precision, weights
from tslint.dynamic.judging import judge, lossy
from tslint.dynamic.records.artifact import (
    Diagnosis,
    Explanation,
    Exported,
    Mismatch,
    Refusal,
    Unchecked,
)
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Fault
from tslint.dynamic.records.shipped_file import ShippedFile
from tslint.dynamic.runtime import inputs
from tslint.dynamic.runtime.pins import graph_pins
from tslint.dynamic.targets.base import Exporter
from tslint.dynamic.targets.torchscript import TorchScriptArtifact
from tslint.dynamic.tracing.clearing import cleared, fixed_throughout
from tslint.dynamic.tracing.flips import flipping_inputs
from tslint.dynamic.tracing.tracer import Tracer
from tslint.locate import statement_key


@dataclass
class Loaded(Exported):
    tracer: Tracer = field(kw_only=True)
    restrictions: list[axes.Restriction] = field(kw_only=True)


class FileExporter(Exporter[Loaded]):
    def __init__(self, own: Exporter[Any], bench: Bench, file: ShippedFile) -> None:
        super().__init__(own.target)
        self._own, self._bench, self._file = own, bench, file

    @cached_property
    def _fresh(self) -> Exported | None:
        """A new export, or None: it may be refused without the arguments of the user's call."""
        try:
            exported: Exported = self._own.export(self._bench)
        except (Refusal, Unchecked):
            return None
        return None if exported.worked_around else exported

    def export(self, bench: Bench) -> Loaded:
        try:
            artifact = loading.load(bench, self._own, self._file)
        except Refusal:
            if self._file.interface and not self._file.is_rewritten:
                # The file is whole, so its runtime lacks something. This refusal has the line.
                with suppress(Unchecked):
                    if (fresh := self._own.export(bench)).worked_around:
                        raise Refusal(*fresh.faults) from None
            raise
        loading.allow_for_precision(bench, artifact)
        binding, faults = loading.connect(bench, artifact, self._file)
        restrictions = axes.restrictions(self._file, binding)
        return Loaded(
            artifact,
            bench.example,
            faults,
            valid_for=axes.valid_range(bench, restrictions),
            thresholds=list(artifact.thresholds()),
            telling_ids=weights.other_rows(bench.model, artifact),
            tracer=Tracer(bench),
            restrictions=restrictions,
        )

    def further_inputs(self, bench: Bench, loaded: Loaded) -> Iterable[Example]:
        for dim, bounds in axes.bounded_dims(bench, loaded.restrictions).items():
            ends = {dim.nearest(bounds.max + n * dim.step) for n in (0, 1)} if bounds.max else ()
            within_reach = (size for size in sorted(ends) if bench.planner.affordable({dim: size}))
            yield from (bench.resized({dim.name: size}) for size in within_reach)
        yield from flipping_inputs(loaded.tracer, loaded)

    def explain(
        self, bench: Bench, loaded: Loaded, mismatches: Sequence[Mismatch], *, is_explained: bool
    ) -> Explanation:
        return Explanation([] if is_explained else self._causes(bench, loaded, list(mismatches)))

    def _causes(self, bench: Bench, loaded: Loaded, left: list[Mismatch]) -> list[Fault]:
        file, artifact = self._file, loaded.artifact
        failing = {mismatch.example for mismatch in left}
        matches, faults = [each for each in bench.probes if each not in failing], []
        for each in loaded.restrictions:
            if axes.is_size_one(bench, file, each) and (hit := _excluded(each, left)):
                faults.append(axes.axis_fault(bench, file, each, hit[0]))
                left = [mismatch for mismatch in left if mismatch not in hit]
        if left and file.repeated:
            found = (causes.repeated_tensor(bench, artifact, file, each) for each in left)
            if fault := next(filter(None, found), None):
                return [*faults, fault]
        if not left:
            return faults
        answered = [mismatch for mismatch in left if mismatch.error is None]
        if answered and not matches and not artifact.precision:
            fresh = self._fresh.artifact if self._fresh else None
            if fault := causes.other_weights(bench, artifact, file, fresh, answered[0]):
                return [*faults, fault]
        lines, left = self._blamed(bench, loaded, left)
        if not all(fault.is_note for fault in lines):
            # The file and the new export may have frozen other sizes at these same lines.
            return faults + lines
        for each in loaded.restrictions:
            if hit := _excluded(each, left):
                faults.append(axes.axis_fault(bench, file, each, hit[0]))
                left = [mismatch for mismatch in left if mismatch not in hit]
        if left:
            faults.append(self._own_fault(bench, loaded, left, matches))
        # A note at the same place must not hide an error.
        return sorted(faults + lines, key=lambda fault: fault.is_note)

    def _blamed(
        self, bench: Bench, loaded: Loaded, found: list[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        """The lines behind the mismatches that a new export has too, and the other mismatches."""
        if (fresh := self._fresh) is None:
            return [], found
        again = {m.example: judge.mismatch(bench, fresh.artifact, m.example) for m in found}
        shared = list(filter(None, again.values()))
        if not shared:
            return [], found
        explanation = self._own.explain(bench, fresh, shared, is_explained=fresh.is_altered)
        lines = [*explanation.faults, *(fresh.faults if fresh.is_altered else ())]
        if not lines:
            return [], found
        lines = [self._with_own_proof(fault, found, again) for fault in lines]
        known = {dim.name: dim for dim in loaded.valid_for.dims}
        for dim in fresh.valid_for.dims:
            own_range = known.get(dim.name, dim)
            known[dim.name] = replace(own_range, min=max(own_range.min, dim.min))
        loaded.valid_for = replace(loaded.valid_for, dims=tuple(known.values()))
        return lines, [mismatch for mismatch in found if not again[mismatch.example]]

    def _with_own_proof(
        self, fault: Fault, found: Sequence[Mismatch], again: Mapping[Example, Mismatch | None]
    ) -> Fault:
        """The fault with the file's own mismatch as proof. `again` has those of the new export."""
        own = next((m for m in found if inputs.describe(m.example) == fault.failed_with), found[0])
        fresh = again[own.example]
        if fault.is_note or (fresh and fresh.description == own.description):
            return fault
        return replace(fault, proof=f"{own.description}; in a new export, {fault.proof}")

    def _own_fault(
        self, bench: Bench, loaded: Loaded, left: Sequence[Mismatch], matches: Sequence[Example]
    ) -> Fault:
        file, artifact = self._file, loaded.artifact
        if loss := causes.precision_loss(bench, artifact, file, left):
            return loss
        if matches and (frozen := causes.frozen_size(bench, file, left, matches)):
            return frozen
        fresh = self._fresh
        is_right = fresh is not None and not judge.mismatch(bench, fresh.artifact, left[0].example)
        return causes.plain_mismatch(file, left[0], fresh_is_right=is_right)

    def further_faults(self, bench: Bench, loaded: Loaded, diagnosis: Diagnosis) -> Iterator[Fault]:
        if not diagnosis.is_harmed:  # No probe may have gone there.
            for each in axes.fixed_though_declared(bench, loaded.restrictions):
                yield axes.axis_fault(bench, self._file, each, None)
        if self._may_be_pinned(bench, loaded) and self._fresh:
            yield from (f for f in self._fresh.faults if RULES[f.code].kind == "device")
        if diagnosis.matches and not diagnosis.is_harmed:
            loaded.remarks += self._remarks(bench)
            yield from self._judged_overall(bench, loaded, diagnosis.matches)

    def _may_be_pinned(self, bench: Bench, loaded: Loaded) -> bool:
        """Whether to export anew for the lines behind a pin, which show only during an export."""
        artifact = loaded.artifact
        if not isinstance(artifact, TorchScriptArtifact):
            return False
        is_plain_trace = self.target.capture == "trace" and not bench.simulated
        return not is_plain_trace or bool(graph_pins(artifact.graph))

    def _remarks(self, bench: Bench) -> Iterator[str]:
        file = self._file
        if not bench.dims and file.interface:
            shape = ", ".join(inputs.describe(bench.example))
            is_static = all(
                isinstance(axis, int) for port in file.interface.inputs for axis in port.axes or ()
            )
            if is_static:
                yield f"{file.shown} is static: it takes one shape, {shape}"

    def _judged_overall(
        self, bench: Bench, loaded: Loaded, matches: Sequence[Example]
    ) -> Iterator[Fault]:
        """Judges a file in lower precision over all inputs, and says what its error is."""
        if (held_to := loaded.artifact.precision) is None:
            return
        error, labels = precision.overall_errors(bench, loaded.artifact, matches)
        if precision.has_too_many_wrong(labels, held_to.tolerance):
            yield causes.too_many_labels(bench, self._file, held_to, labels)
            return
        parts = [f"its error is up to {error.share:.2g} of the largest output"] * bool(error.scale)
        parts += [f"it differs in {lossy.counted(labels)}"] * bool(labels.count)
        allowed = f"`--tolerance` allows {held_to.tolerance:g}"
        said = ", ".join([*parts, f"and {allowed}"]) if parts else allowed
        loaded.remarks.append(f"{self._file.shown} is in {held_to.number_type}: {said}")
        if held_to.is_calibrated and bench.planner.out_of_distribution:
            loaded.remarks.append(
                "it is calibrated, and was given only values like the examples'; "
                "to try a whole range, declare it, as in `in 0..1`"
            )

    def clear(
        self, bench: Bench, loaded: Loaded, diagnosis: Diagnosis, suspects: Sequence[Finding]
    ) -> Iterator[Clearance]:
        found = list(fixed_throughout(bench, suspects))
        matches, ran = diagnosis.matches, reached(bench, suspects)
        if matches:
            refusals = entered(bench, self._own.refusals(suspects))
            found += (Clearance(f.code, f.span, "the file was exported") for f in refusals)
        is_sound = bool(matches) and not diagnosis.is_harmed
        if is_sound and (call := self._file.call):
            bench.mark_reached([statement_key(call)])
            mistakes = (f for f in suspects if RULES[f.code] in export_call.RULES)
            at_call = (f for f in mistakes if statement_key(f.span) == statement_key(call))
            found += (Clearance(f.code, f.span, "the file is right") for f in at_call)
        for finding in ran if is_sound and bench.responds else ():
            if finding.kind != "device":
                found += cleared(loaded.tracer, finding, matches, (), saved=True)
        yield from found
        settled = {(each.code, each.span) for each in found}
        left = [finding for finding in ran if (finding.code, finding.span) not in settled]
        if is_sound and left and (fresh := self._fresh):
            agreeing = [e for e in matches if not judge.mismatch(bench, fresh.artifact, e)]
            if len(agreeing) == len(matches):
                yield from self._own.clear(
                    bench,
                    fresh,
                    replace(diagnosis, mismatches=(), is_harmed=fresh.is_altered),
                    left,
                )


def _excluded(restriction: axes.Restriction, found: Sequence[Mismatch]) -> list[Mismatch]:
    return [mismatch for mismatch in found if restriction.excludes(mismatch.example)]
