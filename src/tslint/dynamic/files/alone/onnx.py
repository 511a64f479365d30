"""Runs a lone ONNX file in ONNX Runtime, beside what its audit says. Imports no torch."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.onnx.axes import AxisAudit, AxisFault
from tslint.audit.onnx.external_data import data_files
from tslint.audit.onnx.loading import (
    INFERENCE_ERRORS,
    load_findings,
    node_named_in,
    open_session,
    runtime_cause,
)
from tslint.audit.onnx.nodes import frames_of
from tslint.audit.onnx.ranges import recorded_ranges
from tslint.audit.onnx.reader import OnnxModel, read_model
from tslint.audit.onnx.skeleton import without_weights
from tslint.audit.quoting import quoted
from tslint.core.files import display_path
from tslint.core.finding import Finding, Span
from tslint.core.report import ModelResult, Report
from tslint.core.settings import DimBounds, Settings
from tslint.core.targets import TARGETS
from tslint.dynamic.files.alone import feeds
from tslint.dynamic.files.alone.running import LoneFile
from tslint.dynamic.records.artifact import Artifact
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Checked, Fault
from tslint.dynamic.records.specs import NamedSizes, dimension_names, given_sizes
from tslint.locate import blame, whole_file


class _Session(Artifact):
    """An ONNX Runtime session that takes NumPy arrays by their names."""

    def _read(self) -> Any:
        return open_session(self.path)

    def _call(self, given: Example) -> Any:
        return self.loaded.run(None, given.kwargs)


def run_onnx_file(path: Path, settings: Settings) -> Report:
    with suppress(UnreadableArchiveError):
        model = read_model(path)
        if not any(file.fault for file in data_files(model)):
            return _OnnxFile(model, settings).report()
    # The audit gives the reason.
    return Report(models=(ModelResult(display_path(path), "onnx", "cpu", False, "faulty"),))


class _OnnxFile(LoneFile):
    def __init__(self, model: OnnxModel, settings: Settings) -> None:
        super().__init__(model.path, "onnx", settings)
        self._model, self._skeleton = model, without_weights(model.proto)
        self._artifact = _Session(TARGETS["onnx"], model.path)
        self._faults: list[AxisFault] = []
        with suppress(*INFERENCE_ERRORS):  # The audit has said so.
            self._faults = list(AxisAudit(model, self._skeleton).faults())
        self._names: dict[object, str] = {}
        """What `--input` calls each of the file's axes."""
        self._promised: list[tuple[int, int, str]] = []

    def report(self) -> Report:
        """The report, in which the audit's faults stand: a frozen size need not raise."""
        report = super().report()
        (result,) = report.models
        tied = next(filter(self.cause, dimension_names(self.specs)), None)
        if tied and self.taken and result.verdict != "faulty":
            remark = f"it raised no error, but its graph does not hold for every {quoted(tied)}"
            result = replace(result, verdict="faulty", remarks=(remark,))
        return replace(report, models=(result,))

    def check(self) -> Checked:
        try:
            self._artifact.load()
        except Exception as error:
            found = load_findings(self.path, self._skeleton, str(error))
            proof = f"loading it raises: {runtime_cause(str(error))}"
            return Checked(tuple(Fault.confirming(each, proof) for each in found))
        self.specs = feeds.matched(self.specs, self._model.inputs)
        ports = {port.name: port.axes or () for port in self._model.inputs}
        for spec in self.specs:
            pairs = zip(ports[spec.keyword or ""], spec.dims, strict=False)
            self._names |= {own: dim.name for own, dim in pairs if dim.name}
        known = {self._name(each.symbol): each.size for each in reversed(self._faults) if each.size}
        given = given_sizes(self.specs)
        guesses = (
            {
                name: self.bounds(name).nearest(size, given.get(name, 0))
                for name, size in guess.items()
            }
            for guess in feeds.first_sizes(self.specs, known | given)
        )
        return self.start(guesses) or self.vary()

    def attempt(self, sizes: NamedSizes) -> str | None:
        random = np.random.default_rng(self.settings.seed)
        given = {spec.keyword or "": feeds.array(spec, sizes, random) for spec in self.specs}
        try:
            results = self._artifact.run(Example((), given))
        except Exception as error:
            return str(error) or type(error).__name__
        return self._broken_promise(given, results)

    def read(self, error: str) -> tuple[str, Span]:
        node = node_named_in(self._skeleton, error)
        return runtime_cause(error), blame(frames_of(node) if node else (), whole_file(self.path))

    def cause(self, name: str) -> Finding | None:
        own = (each.finding for each in self._faults if self._name(each.symbol) == name)
        return next((finding for finding in own if finding.fails_run), None)

    def recorded(self, name: str) -> Sequence[DimBounds]:
        own = (each for each in recorded_ranges(self._model) if self._name(each.symbol) == name)
        return [DimBounds(each.low if each.low > 2 else None, each.high) for each in own]

    def _name(self, symbol: str) -> str:
        return self._names.get(symbol, symbol)

    def _broken_promise(self, given: Mapping[str, Any], results: Sequence[Any]) -> str | None:
        """An output's axis that shares a symbol with an input's, and no longer follows it."""
        sizes = {
            axis: size
            for port in self._model.inputs
            for axis, size in zip(port.axes or (), given[port.name].shape, strict=False)
            if isinstance(axis, str)
        }
        for number, (port, result) in enumerate(zip(self._model.outputs, results, strict=True)):
            shape = getattr(result, "shape", ())
            for index, (axis, size) in enumerate(zip(port.axes or (), shape, strict=False)):
                if not isinstance(axis, str) or axis not in sizes:
                    continue
                # Names are often reused loosely, so only those that held at first count.
                if not self.taken and size == sizes[axis]:
                    self._promised.append((number, index, axis))
                elif (number, index, axis) in self._promised and size != sizes[axis]:
                    return f"its output {port} has the shape {list(shape)}"
        return None
