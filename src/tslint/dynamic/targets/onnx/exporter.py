"""The `onnx` target: `torch.onnx.export`, and then the saved file in ONNX Runtime."""

from contextlib import nullcontext, suppress
from functools import partial
from pathlib import Path
from typing import Any

import onnx
import onnx_ir as ir
import torch

from tslint.catalogue.export import EXPORT_FAILURE
from tslint.core.torch_releases import too_old
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Artifact, Mismatch, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.targets.guarded import GuardedExporter
from tslint.dynamic.targets.onnx import failing_nodes, runtime, staged, stand_ins
from tslint.dynamic.targets.onnx.optimiser import optimiser_faults
from tslint.dynamic.targets.onnx.translation import translation_faults
from tslint.dynamic.targets.program import capture, enlarging
from tslint.dynamic.targets.program.capture import GuardedExport, Packed
from tslint.dynamic.targets.program.guard_faults import guard_faults
from tslint.dynamic.targets.program.guards import Guard
from tslint.dynamic.targets.refused.detour import Detour, OutOfTime
from tslint.dynamic.targets.refused.retries import Retries
from tslint.internals import exporters

STEP = "torch.onnx.export"
_OLDEST_DYNAMO = "2.8"
_TRANSLATING = frozenset(
    {"custom_translation_table", "custom_opsets", "operator_export_type", "autograd_inlining"}
    | {"optimize", "do_constant_folding"}
)
"""The arguments of a script's own call that decide what the graph becomes."""


class OnnxExporter(GuardedExporter):
    runtime = runtime.OnnxArtifact

    def preload(self) -> None:
        exporters.parse_onnx_operators_once()
        capture.guards_failure("onnx")

    def capture_failure(self) -> str | None:
        """Why this exporter cannot be used here, though its files can be read."""
        exporter = "the ONNX exporter with `dynamo=True`"
        if (
            reason := too_old(torch.__version__, _OLDEST_DYNAMO, exporter)
            or capture.missing_export()
        ):
            return f"{reason}, or set `onnx-legacy`"
        return capture.guards_failure("onnx")

    def write(
        self, bench: Bench, module: Any, example: Example, export: "partial[Any]", *, detours: bool
    ) -> tuple[Any, list[Guard]]:
        """Makes the call of `torch.onnx.export`. Gives the captured program and its guards."""
        export = partial(export, dynamo=True, verbose=False)
        if detours:
            own = export.keywords.get("custom_translation_table") or {}
            export = partial(export, custom_translation_table={**own, **stand_ins.translations()})
        call = Packed.call(bench.arguments(example))
        with exporters.without_strict_export() if detours else nullcontext():
            return capture.exported_with_guards(bench, STEP, Packed(module), call, export)

    def export(self, bench: Bench) -> GuardedExport:
        if reason := self.capture_failure() or _beyond_runtime(bench):
            raise Unchecked(reason)
        self._retries = Retries(bench, STEP, self.route, stand_ins.stand_in)
        return self._retries.exported(partial(self.attempt, bench))

    def attempt(
        self, bench: Bench, detour: Detour | None, name: str = "model.onnx"
    ) -> GuardedExport:
        path = bench.folder / name
        # It mostly keeps a size of 1 dynamic, so where the user chose one, that is what is judged.
        write = partial(self._written, bench, path, detour)
        example, program, guards = enlarging.captured(bench, write, enlarging.chosen_dims(bench))
        try:
            artifact = self._loaded(bench, path, has_stand_ins=bool(detour))
        except Exception as error:
            raise failing_nodes.load_refusal(bench, path, error) from error
        exported = GuardedExport(artifact, example, guards=guards, program=program)
        exported.remarks += enlarging.remarks(bench, example, "a size of 1 may be built in")
        if (opset := _opset(bench)) and (written := ir.load(path).opset_imports[""]) != opset:
            exported.faults.append(_wrong_opset(bench, opset, written))
        return exported

    def _written(
        self, bench: Bench, path: Path, detour: Detour | None, example: Example, **options: Any
    ) -> tuple[Any, list[Guard]]:
        own = {key: value for key, value in bench.subject.options.items() if key in _TRANSLATING}
        names = runtime.input_names(bench.arguments(bench.example))
        module = bench.entry(bench.fresh())
        options = {"input_names": names, "opset_version": _opset(bench), **own, **options}
        options = {**bench.workarounds.options, **options}
        export = partial(torch.onnx.export, f=str(path), **options)
        with detour.around(module) if detour else nullcontext():
            written = self.write(bench, module, example, export, detours=bool(detour))
        bench.workarounds.repair_file(path)
        return written

    def _loaded(self, bench: Bench, path: Path, *, has_stand_ins: bool = True) -> Artifact:
        artifact = self.artifact(bench, path, staged.StagedArtifact if has_stand_ins else None)
        artifact.load()
        return artifact

    def optimiser_faults(self, bench: Bench, example: Example, mismatch: Mismatch) -> list[Fault]:
        """The calls at which the file would be right if it were not optimised."""
        plain, detour = bench.folder / "unoptimised.onnx", self._retries.detour
        with suppress(Exception, OutOfTime):  # The other searches then have their turn.
            if not plain.exists():
                self._written(bench, plain, detour, example, optimize=False)
            return optimiser_faults(bench, plain, detour, partial(self._loaded, bench), mismatch)
        return []

    def search(self, bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
        if faults := super().search(bench, exported, mismatch):
            return faults
        artifact = exported.artifact
        assert isinstance(artifact, runtime.OnnxArtifact)
        if not mismatch.error and (
            faults := self.optimiser_faults(bench, exported.example, mismatch)
        ):
            return faults
        if faults := translation_faults(bench, artifact, mismatch):
            return faults
        sizes = bench.sizes(mismatch.example)
        broken = [g for g in exported.guards if g.sites and not g.from_python and g.fails(sizes)]
        if broken or mismatch.error is None:
            return guard_faults(bench, broken[:1], mismatch)
        return self._retries.faults_that_stop(partial(self._export_and_run, bench, mismatch))

    def _export_and_run(
        self, bench: Bench, mismatch: Mismatch, detour: Detour | None
    ) -> GuardedExport:
        """Exports again and runs the failing input, to see whether a stand-in cures the error."""
        exported = self.attempt(bench, detour, "again.onnx")
        got = judge.result(bench, exported.artifact, mismatch.example)
        if isinstance(got, Exception):
            raise failing_nodes.run_refusal(bench, exported.artifact.path, got, mismatch)
        return exported


def _opset(bench: Bench) -> int | None:
    return bench.settings.onnx_opset or bench.subject.options.get("opset_version")


def _wrong_opset(bench: Bench, wanted: int, written: int) -> Fault:
    return Fault(
        EXPORT_FAILURE.code,
        bench.entry_span,
        f"the model cannot be converted to opset {wanted}",
        f"asked for opset {wanted}, `torch.onnx.export` writes opset {written}",
        help=f"use opset {written}, or the legacy exporter (`onnx-legacy`)",
    )


def _beyond_runtime(bench: Bench) -> str | None:
    """Why ONNX Runtime could not be given the file, or its inputs and outputs."""
    if (opset := _opset(bench)) and opset > (newest := onnx.defs.onnx_opset_version()):
        return f"the installed onnx knows opsets up to {newest}; lower `onnx-opset`"
    for tensor in (*bench.arguments(bench.example), *bench.eager(bench.example)):
        if tensor.dtype == torch.bfloat16 or tensor.is_complex():
            return f"ONNX Runtime cannot be handed {tensor.dtype}; use real float32"
    return None


EXPORTER = OnnxExporter
