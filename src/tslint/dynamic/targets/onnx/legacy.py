"""The `onnx-legacy` capture: `torch.onnx.export(dynamo=False)`, which traces and has no guards."""

import inspect
import io
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from tslint.core.targets import Capture
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.artifact import Diagnosis, Mismatch, Refusal
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Clearance, Fault
from tslint.dynamic.runtime.inputs import copied
from tslint.dynamic.targets.onnx.exporter import STEP, OnnxExporter
from tslint.dynamic.targets.program import capture
from tslint.dynamic.targets.program.capture import GuardedExport
from tslint.dynamic.tracing.blame import Blame
from tslint.dynamic.tracing.flips import flipping_inputs
from tslint.dynamic.tracing.tracer import Tracer, tracer_failure
from tslint.internals import exporters


class LegacyOnnxExporter(OnnxExporter):
    @property
    def capture(self) -> Capture:
        return "onnx-legacy"

    def preload(self) -> None:
        """Does nothing, as this exporter imports nothing slow."""

    def capture_failure(self) -> str | None:
        return tracer_failure()

    def write(
        self, bench: Bench, module: Any, example: Example, export: "partial[Any]", *, detours: bool
    ) -> tuple[None, list[Any]]:
        arguments = bench.arguments(copied(example))
        varying = zip(
            export.keywords["input_names"], capture.dynamic_axes(bench, arguments), strict=True
        )
        axes = {name: {axis: dim for axis, (dim, _) in own.items()} for name, own in varying}
        with capture.exporting(bench, STEP), exporters.without_onnx_logs():
            # Only a verbose export keeps the stacks of its nodes.
            _legacy(export)(module, arguments, dynamic_axes=axes, verbose=detours)
        return None, []

    def further_inputs(self, bench: Bench, exported: GuardedExport) -> Iterable[Example]:
        return flipping_inputs(Tracer(bench), exported)

    def further_faults(
        self, bench: Bench, exported: GuardedExport, diagnosis: Diagnosis
    ) -> Iterator[Fault]:
        """The exporter refuses this wrapper only outermost, where tslint's own has hidden it."""
        if isinstance(bench.model, torch.nn.DataParallel) and bench.subject.method == "forward":
            arguments = bench.arguments(copied(exported.example))
            try:
                with capture.exporting(bench, STEP), exporters.without_onnx_logs():
                    _legacy(torch.onnx.export)(bench.fresh(), arguments, io.BytesIO())
            except Refusal as refusal:
                message = f"`{STEP}` with `dynamo=False` refuses a model in `nn.DataParallel`"
                advice = "export the model inside it, which is its `.module`"
                yield replace(refusal.faults[0], message=message, help=advice)

    def blamed(
        self, bench: Bench, exported: GuardedExport, mismatches: Sequence[Mismatch]
    ) -> tuple[list[Fault], list[Mismatch]]:
        blame = Blame(Tracer(bench), exported.example).study(mismatches)
        return list(blame.faults.values()), blame.unexplained

    def optimiser_faults(self, *_: Any) -> list[Fault]:
        return []

    def cleared_by_guards(self, *_: Any) -> Iterable[Clearance]:
        return ()


def _legacy(export: Callable[..., Any]) -> Callable[..., Any]:
    """In early releases this is the only exporter, and there is no argument to choose it by."""
    has_choice = "dynamo" in inspect.signature(torch.onnx.export).parameters
    return partial(export, dynamo=False) if has_choice else export


EXPORTER = LegacyOnnxExporter
