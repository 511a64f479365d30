"""Runs each ONNX file that the user named in a child of its own, which needs no torch."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from tslint.audit.joining import joined
from tslint.core.files import display_path
from tslint.core.report import ModelResult, Report
from tslint.core.settings import Settings
from tslint.dynamic.records import specs
from tslint.dynamic.sandbox import Channel, Pool, Task

_NO_RUNTIME = "running an ONNX file needs `pip install onnx onnxruntime`"


def run_onnx_files(report: Report, settings: Settings, paths: Sequence[Path]) -> Report:
    specs.parse_inputs(settings.inputs)  # Refuse a bad one here, as a usage error.
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        return joined(report, Report(errors=(_NO_RUNTIME,)))
    tasks = [Task(display_path(path), partial(_run, path, settings)) for path in paths]
    pool = Pool(settings.timeout, fork=False, jobs=settings.jobs, uses_torch=False)
    for task, outcome in zip(tasks, pool.run(tasks), strict=True):
        died = ModelResult(task.label, "onnx", "cpu", False, "unchecked", outcome.failure)
        report = joined(report, next(iter(outcome.of(Report)), Report(models=(died,))))
    return report


def _run(path: Path, settings: Settings, channel: Channel) -> None:
    from tslint.dynamic.files.alone.onnx import run_onnx_file

    channel.begin("running the file")
    channel.send(run_onnx_file(path, settings))
