"""The `openvino` target: `openvino.convert_model`, and then the saved file in float32."""

import re
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

from tslint.core.patching import quiet
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge, lossy
from tslint.dynamic.records.artifact import Diagnosis
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault
from tslint.dynamic.targets.lowered.exporter import LoweringExporter
from tslint.dynamic.targets.openvino import runtime, session
from tslint.dynamic.targets.program import capture
from tslint.dynamic.targets.program.capture import GuardedExport


class OpenVinoExporter(LoweringExporter):
    runtime = runtime.OpenVinoArtifact
    title = "OpenVINO"
    file_name = "model.xml"
    missing_operators = re.compile(r"No conversion rule found for operations: (.*)")

    def preload(self) -> None:
        with quiet():
            capture.export_tiny_model().run_decompositions()
            import_module("openvino.frontend.pytorch.fx_decoder")

    def convert(self, program: Any, path: Path, options: Mapping[str, Any]) -> None:
        openvino = import_module("openvino")
        openvino.save_model(openvino.convert_model(program), path, compress_to_fp16=False)

    def reason(self, error: BaseException) -> str:
        text = super().reason(error)
        summary = re.search(r"-- (No conversion rule .*|Conversion is failed .*)", text)
        return summary[1] if summary else runtime.without_preamble(text)

    def further_faults(
        self, bench: Bench, exported: GuardedExport, diagnosis: Diagnosis
    ) -> Iterable[Fault]:
        if diagnosis.matches and not diagnosis.is_harmed:
            with suppress(Exception):  # It is only a remark.
                exported.remarks.append(_cost_of_defaults(bench, exported, diagnosis.matches[0]))
        return ()


def _cost_of_defaults(bench: Bench, exported: GuardedExport, example: Example) -> str:
    openvino, exact = import_module("openvino"), exported.artifact
    assert isinstance(exact, runtime.OpenVinoArtifact)
    path = exact.path.with_stem("defaults")
    openvino.save_model(openvino.Core().read_model(exact.path), path)
    with closing(replace(exact, path=path, exact=False)) as artifact:
        artifact.load()
        got = judge.result(bench, artifact, example)
    arithmetic = runtime.dtype_name(session.default_arithmetic())
    said = f"compared in float32; with OpenVINO's defaults (float16 weights, {arithmetic} "
    if isinstance(got, Exception):
        return f"{said}arithmetic on this CPU) it raises: {got}"
    share = lossy.error_of(bench.eager(example), got).share
    return f"{said}arithmetic on this CPU) the error is {share:.2g} of the largest output"


EXPORTER = OpenVinoExporter
