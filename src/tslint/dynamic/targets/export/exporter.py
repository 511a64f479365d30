"""The `export` target: `torch.export.export`, with the varying dimensions dynamic."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from tslint.catalogue.export import EXPORT_FAILURE
from tslint.core.patching import quiet
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Diagnosis, Mismatch, Refusal
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.targets.export.runtime import ProgramArtifact
from tslint.dynamic.targets.guarded import GuardedExporter, exported_program
from tslint.dynamic.targets.program import capture, enlarging
from tslint.dynamic.targets.program.capture import GuardedExport, Packed
from tslint.dynamic.targets.program.errors import refusal
from tslint.dynamic.targets.program.guard_faults import (
    guard_faults,
    own_limits,
    range_note,
    refuses_what_is_served,
    size_one_note,
)
from tslint.dynamic.targets.program.guards import Guard
from tslint.dynamic.targets.refused import causes
from tslint.dynamic.targets.refused.detour import Detour

_KERNEL_LIMIT = "this limit is that of the GPU's kernel; if you serve more, export on the CPU"


class ProgramExporter(GuardedExporter):
    runtime = ProgramArtifact

    def preload(self) -> None:
        capture.export_tiny_model().module()

    def call_for(self, bench: Bench, example: Example) -> Example:
        return _call(bench, example)

    def attempt(self, bench: Bench, detour: Detour | None) -> GuardedExport:
        example, program, guards = enlarging.captured(bench, partial(_capture, bench, detour))
        artifact = self.artifact(bench, bench.folder / "program.pt2")
        exported = GuardedExport(artifact, example, guards=guards, program=program)
        _save_and_load(bench, exported, was_refused=detour is not None)
        exported.valid_for = own_limits(bench, guards, bench.sizes(example))
        exported.remarks += enlarging.remarks(bench, example)
        return exported

    def further_inputs(self, bench: Bench, exported: GuardedExport) -> Iterable[Example]:
        return capture.breaking_inputs(bench, exported)

    def further_faults(
        self, bench: Bench, exported: GuardedExport, diagnosis: Diagnosis
    ) -> list[Fault]:
        note = None if diagnosis.is_harmed or exported.worked_around else _range(bench, exported)
        return [note] if note else []

    def blamed(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        found = [(each, self._blame(bench, exported, each)) for each in mismatches]
        left = [each for each, faults in found if not faults]
        return [fault for _, faults in found for fault in faults], left

    def _blame(self, bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
        sizes = bench.sizes(mismatch.example)
        broken = [guard for guard in exported.guards if guard.fails(sizes)]
        enforced = [guard for guard in broken if guard.enforced]
        if mismatch.error is None or not enforced:
            assumed = [guard for guard in broken if guard.steers]
            return guard_faults(bench, assumed, mismatch)
        if wanted := [guard for guard in enforced if refuses_what_is_served(bench, guard, sizes)]:
            return guard_faults(bench, wanted, mismatch)
        if enforced[0].fails_only_at_one(sizes):
            return [_range(bench, exported) or size_one_note(bench, enforced[0])]
        real = [guard for guard in enforced if not guard.fails_only_at_one(sizes)]
        is_unbounded = all(dim.max is None for dim in bench.dims if dim.name in real[0].dims)
        if bench.on_real_gpu and is_unbounded and all(guard.is_kernel_limit for guard in real):
            (fault,) = guard_faults(bench, real[:1], mismatch)
            return [replace(fault, severity="note", help=_KERNEL_LIMIT)]
        return guard_faults(bench, real, mismatch)


def _range(bench: Bench, exported: GuardedExport) -> Fault | None:
    return range_note(bench, exported.guards, bench.sizes(exported.example), exported.valid_for)


def _is_plain(bench: Bench) -> bool:
    """Whether the model is exported with no wrapper, which would change its buffers' handling."""
    return bench.subject.method == "forward" and isinstance(bench.model, torch.nn.Module)


def _call(bench: Bench, example: Example) -> Example:
    if _is_plain(bench):
        return Example(example.args, {**example.kwargs, **bench.subject.constants})
    return Packed.call(bench.arguments(example))


def _capture(bench: Bench, detour: Detour | None, example: Example) -> tuple[Any, list[Guard]]:
    model = bench.fresh()
    module = model if _is_plain(bench) else Packed(bench.entry(model))
    return exported_program(bench, module, _call(bench, example), detour)


def _save_and_load(bench: Bench, exported: GuardedExport, *, was_refused: bool) -> None:
    step, artifact, program = "torch.export.save", exported.artifact, exported.program
    try:
        with quiet():
            torch.export.save(program, artifact.path)
        step = "torch.export.load"
        artifact.load()
    except Exception as error:
        refused = refusal(bench, step, error)
        if not isinstance(refused, Refusal):
            raise refused from error
        try:
            with quiet():
                artifact.loaded = program.module()  # So that the faults behind this one still show.
        except Exception:
            raise refused from error
        artifact.path.unlink(missing_ok=True)
        exported.worked_around = True
        # What a detour put into the graph may be what cannot be saved.
        exported.faults += (
            fault
            for fault in causes.advised(bench, refused.faults, "export")
            if not was_refused or fault.code != EXPORT_FAILURE.code
        )


EXPORTER = ProgramExporter
