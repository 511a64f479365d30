"""The `onnx` target: `torch.onnx.export`, and then the saved file in ONNX Runtime."""

import inspect
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from tslint.core.settings import Settings
from tslint.core.torch_releases import too_old
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Mismatch, Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.inputs import copied
from tslint.dynamic.targets.guarded import GuardedExporter
from tslint.dynamic.targets.onnx import runtime, stand_ins
from tslint.dynamic.targets.onnx.translation import translation_faults
from tslint.dynamic.targets.program import capture, dropped_guards
from tslint.dynamic.targets.program.capture import GuardedExport, Packed
from tslint.dynamic.targets.program.guard_faults import guard_faults
from tslint.dynamic.targets.refused.detour import Detour
from tslint.dynamic.targets.refused.retries import Retries
from tslint.dynamic.tracing.blame import Blame
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure
from tslint.internals import exporters

if TYPE_CHECKING:
    from tslint.dynamic.targets.program.guards import Guard

_STEP = "torch.onnx.export"
_OLDEST_DYNAMO = "2.8"
_TRANSLATING = frozenset(
    {"custom_translation_table", "custom_opsets", "operator_export_type", "autograd_inlining"}
    | {"optimize", "do_constant_folding"}
)
"""The arguments of a script's own call that decide what the graph becomes."""
_INSTALL = "run `pip install onnx onnxruntime onnxscript`"


class OnnxExporter(GuardedExporter):
    runtime = runtime.OnnxArtifact

    def unavailable(self) -> str | None:
        missing = (name for name in ("onnx", "onnxruntime") if find_spec(name) is None)
        return next((f"`{name}` is missing; {_INSTALL}" for name in missing), None)

    def preload(self, settings: Settings) -> None:
        if not settings.onnx_legacy:
            exporters.parse_onnx_operators_once()
            capture.guards_failure("onnx")

    def traces(self, bench: Bench) -> bool:
        return bench.settings.onnx_legacy or bench.subject.options.get("dynamo") is False

    def export(self, bench: Bench) -> GuardedExport:
        _check_requirements(bench, _opset(bench), self.traces(bench))
        self._retries = Retries(bench, _STEP, self.route(bench), stand_ins.stand_in)
        return self._retries.exported(partial(self._export, bench, "model.onnx"))

    def _export(self, bench: Bench, name: str, detour: Detour | None) -> GuardedExport:
        from tslint.dynamic.targets.onnx import failing_nodes, staged

        path, module, opset = bench.folder / name, bench.entry(bench.fresh()), _opset(bench)
        example = bench.example  # Unlike `torch.export`, it keeps a size of 1 dynamic.
        export = _export_by_tracing if self.traces(bench) else _export
        with detour.around(module) if detour else nullcontext():
            program, guards = export(bench, module, example, path, opset, detours=bool(detour))
        artifact = self.artifact(bench, path)
        if detour:
            artifact = staged.StagedArtifact(self.target, path, artifact.arrange)
            bench.defer(artifact.close)
        try:
            artifact.load()
        except Exception as error:
            raise failing_nodes.load_refusal(bench, path, error) from error
        exported = GuardedExport(artifact, example, guards=guards, program=program)
        if opset and (written := runtime.opset_of(path)) != opset:
            exported.faults.append(runtime.wrong_opset(bench, opset, written))
        return exported

    def further_inputs(self, bench: Bench, exported: GuardedExport) -> Iterable[Example]:
        return dropped_guards.further_inputs(bench, exported, is_traced=self.traces(bench))

    def blamed(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        replays = Blame(Tracer(bench), exported.example)
        if self.traces(bench):
            replays.study(mismatches)
            return list(replays.faults.values()), replays.unexplained
        found = dropped_guards.harmful_guards(bench, exported, replays, mismatches)
        faults = [fault for each, guards in found for fault in guard_faults(bench, guards, each)]
        return faults, [each for each, guards in found if not guards]

    def search(self, bench: Bench, exported: GuardedExport, mismatch: Mismatch) -> list[Fault]:
        if faults := super().search(bench, exported, mismatch):
            return faults
        artifact = exported.artifact
        assert isinstance(artifact, runtime.OnnxArtifact)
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
        """A node that raises is to blame only if the input runs once torch stands in for it."""
        from tslint.dynamic.targets.onnx import failing_nodes

        exported = self._export(bench, "again.onnx", detour)
        got = judge.result(bench, exported.artifact, mismatch.example)
        if isinstance(got, Exception):
            raise failing_nodes.run_refusal(bench, exported.artifact.path, got, mismatch)
        return exported


def _opset(bench: Bench) -> int | None:
    return bench.settings.onnx_opset or bench.subject.options.get("opset_version")


def _check_requirements(bench: Bench, opset: int | None, legacy: bool) -> None:
    outdated = too_old(torch.__version__, _OLDEST_DYNAMO, "the ONNX exporter with `dynamo=True`")
    if not legacy and (reason := outdated or capture.missing_export()):
        raise Unchecked(f"{reason}, or set `onnx-legacy`")
    if not legacy and find_spec("onnxscript") is None:
        raise Unchecked(f"`onnxscript` is missing; {_INSTALL}")
    if reason := tracer_failure() if legacy else capture.guards_failure("onnx"):
        raise Unchecked(reason)
    if opset and opset > (newest := runtime.newest_opset()):
        raise Unchecked(f"the installed onnx knows opsets up to {newest}; lower `onnx-opset`")
    for tensor in (*bench.arguments(bench.example), *bench.eager(bench.example)):
        if tensor.dtype == torch.bfloat16 or tensor.is_complex():
            raise Unchecked(f"ONNX Runtime cannot be handed {tensor.dtype}; use real float32")


def _users_options(bench: Bench) -> dict[str, Any]:
    return {key: value for key, value in bench.subject.options.items() if key in _TRANSLATING}


def _export(
    bench: Bench, module: Any, example: Example, path: Path, opset: int | None, *, detours: bool
) -> tuple[Any, list["Guard"]]:
    arguments = bench.arguments(example)
    export = partial(
        torch.onnx.export,
        f=path,
        input_names=runtime.input_names(arguments),
        opset_version=opset,
        dynamo=True,
        verbose=False,
        **_users_options(bench),
    )
    if detours:
        own = export.keywords.get("custom_translation_table") or {}
        export = partial(export, custom_translation_table={**own, **stand_ins.translations()})
    with exporters.without_strict_export() if detours else nullcontext():
        return capture.exported_with_guards(
            bench, _STEP, Packed(module), Packed.call(arguments), export
        )


def _export_by_tracing(
    bench: Bench, module: Any, example: Example, path: Path, opset: int | None, *, detours: bool
) -> tuple[None, list["Guard"]]:
    arguments = bench.arguments(copied(example))
    names = runtime.input_names(arguments)
    axes = {
        name: {axis: dim for axis, (dim, _) in varying.items()}
        for name, varying in zip(names, capture.dynamic_axes(bench, arguments), strict=True)
    }
    # In early releases this is the only exporter, and there is no argument to choose it by.
    chooses = "dynamo" in inspect.signature(torch.onnx.export).parameters
    legacy: dict[str, Any] = {"dynamo": False} if chooses else {}
    with capture.exporting(bench, _STEP), exporters.without_onnx_logs():
        torch.onnx.export(
            module,
            arguments,
            str(path),
            input_names=names,
            dynamic_axes=axes,
            opset_version=opset,
            verbose=detours,  # Only then do its nodes keep their stacks.
            **legacy,
            **_users_options(bench),
        )
    return None, []


EXPORTER = OnnxExporter
