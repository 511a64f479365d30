"""Runs a file in ONNX Runtime at several sizes. There is no model to compare its results with."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.onnx.axes import AxisAudit, AxisFault
from tslint.audit.onnx.external_data import data_files
from tslint.audit.onnx.loading import (
    INFERENCE_ERRORS,
    gist,
    load_findings,
    node_named_in,
    open_session,
)
from tslint.audit.onnx.ranges import recorded_ranges
from tslint.audit.onnx.reader import OnnxModel, read_model
from tslint.audit.onnx.skeleton import without_weights
from tslint.audit.onnx.wording import file_finding, quoted
from tslint.catalogue.deploy import REJECTED_INPUT
from tslint.core.files import display_path
from tslint.core.finding import Evidence, Finding
from tslint.core.report import DimRange, ModelResult, Report, ValidRange
from tslint.core.settings import DimBounds, Settings
from tslint.dynamic.files.serving.feeds import Feed, NoInputError, Sizes, first_sizes, symbols_of

_NO_EAGER = "a file alone has no eager model to compare with: its results were not checked"
_ONLY_RAN = (
    f"it runs, but {_NO_EAGER}; to check them, give `--artifact` this file and name its model"
)
_BY_DESIGN = (
    "many models refuse some sizes by design; `--artifact` compares the file with its model, "
    "and tells"
)
_SAY_INPUTS = "describe its inputs with --input"


@dataclass(frozen=True)
class Declared:
    """What `--input` says. An input that is given by position has no name."""

    feeds: tuple[Feed, ...]
    sizes: Sizes


def run_file(path: Path, declared: Declared, settings: Settings) -> Report:
    result = ModelResult(
        display_path(path),
        "onnx",
        "cpu",
        False,
        "faulty",
    )
    try:
        model = read_model(path)
    except UnreadableArchiveError:
        return Report(models=(result,))  # The audit gives the reason, as for its external data.
    if any(file.fault for file in data_files(model)):
        return Report(models=(result,))
    run = _Run(model, settings, result)
    try:
        return run.check(declared)
    except NoInputError as error:
        reason = f"it loads, but was not run: {error}; {_SAY_INPUTS}"
        return Report(models=(replace(result, verdict="unchecked", reason=reason),))


class _Run:
    def __init__(self, model: OnnxModel, settings: Settings, result: ModelResult) -> None:
        self._model, self._settings, self._result = model, settings, result
        self._skeleton = without_weights(model.proto)
        self._faults: list[AxisFault] = []
        with suppress(*INFERENCE_ERRORS):  # The audit has said so.
            self._faults = list(AxisAudit(model, self._skeleton).faults())
        self._feeds: Sequence[Feed] = ()
        self._session: Any = None
        self._errors: dict[tuple[int, ...], str | None] = {}
        self._taken: list[Sizes] = []
        self._refused: dict[str, set[int]] = {}
        self._promised: list[tuple[int, int, str]] = []

    def check(self, declared: Declared) -> Report:
        try:
            self._session = open_session(self._model.path)
        except Exception as error:
            found = load_findings(self._model.path, self._skeleton, str(error))
            proof = f"loading it raises: {gist(str(error))}"
            return Report(tuple(self._proven(each, proof) for each in found), (self._result,))
        self._feeds = self._matched(declared.feeds) or list(map(Feed.of, self._model.inputs))
        names = dict(self._declared_names())
        self._faults = [replace(f, symbol=names.get(f.symbol, f.symbol)) for f in self._faults]
        start, symbols = self._start(declared), symbols_of(self._feeds)
        findings = [
            finding
            for symbol in (symbols if self._settings.probes != 0 else ())
            for finding in self._vary(symbol, start, is_declared=bool(declared.feeds))
        ]
        return Report(tuple(findings), (self._concluded(findings),))

    def _matched(self, feeds: Sequence[Feed]) -> list[Feed]:
        names = [port.name for port in self._model.inputs]
        matched = [replace(f, name=f.name or name) for f, name in zip(feeds, names, strict=False)]
        if feeds and (len(feeds) != len(names) or {feed.name for feed in matched} != set(names)):
            raise NoInputError(f"it takes {', '.join(map(str, self._model.inputs)) or 'no input'}")
        return matched

    def _declared_names(self) -> Iterator[tuple[object, str]]:
        """What `--input` calls each of the file's axes."""
        ports = {port.name: port.axes or () for port in self._model.inputs}
        for feed in self._feeds:
            pairs = zip(ports[feed.name], feed.axes, strict=False)
            yield from ((own, declared) for own, declared in pairs if isinstance(declared, str))

    def _start(self, declared: Declared) -> Sizes:
        known = {fault.symbol: fault.size for fault in reversed(self._faults) if fault.size}
        refusals = []
        for guess in first_sizes(self._feeds, {**known, **declared.sizes}):
            sizes = {
                name: self._bounds(name).nearest(size, declared.sizes.get(name, 0))
                for name, size in guess.items()
            }
            if (error := self._try(sizes)) is None:
                return sizes
            refusals.append(f"given {', '.join(self._described(sizes))}, it raises: {gist(error)}")
        raise NoInputError(refusals[0])

    def _bounds(self, symbol: str) -> DimBounds:
        return self._settings.dims.get(symbol, DimBounds())

    def _vary(self, symbol: str, start: Sizes, *, is_declared: bool) -> Iterator[Finding]:
        size, bounds = start[symbol], self._bounds(symbol)
        wanted = (size * 2, size + (bounds.step or 1), size // 2, bounds.min, bounds.max)
        others = dict.fromkeys(bounds.nearest(each, size) for each in wanted if each)
        tried = [{**start, symbol: other} for other in others if other != size]
        failures = [(sizes, error) for sizes in tried if (error := self._try(sizes))]
        if not failures:
            return
        self._refused[symbol] = {sizes[symbol] for sizes, _ in failures}
        is_stuck = len(failures) == len(tried) and not self._varies_with_others(symbol, start)
        is_promised = symbol in self._settings.dims or (is_declared and failures[0][0] is tried[0])
        sizes, error = failures[0]
        proof = (
            f"it takes {', '.join(self._described(start))}; "
            f"given {', '.join(self._described(sizes))}, it fails: {gist(error)}"
        )
        causes = [each.finding for each in self._faults if each.symbol == symbol]
        if cause := next((each for each in causes if each.fails_run), None):
            yield self._proven(cause, proof, sizes)
            return
        name, is_fault = self._model.path.name, is_stuck or is_promised
        finding = file_finding(
            REJECTED_INPUT,
            self._model.path,
            f"{name} fails at {len(failures)} of the {len(tried) + 1} sizes tried for "
            f"{quoted(symbol)}",
            symbol,
            node_named_in(self._skeleton, error),
            severity=None if is_fault else "note",
            help=None if is_fault else _BY_DESIGN,
        )
        yield self._proven(finding, proof, sizes)

    def _varies_with_others(self, symbol: str, start: Sizes) -> bool:
        """Axes with different names may have to be equal, or to add up."""
        pairs = ({symbol, other} for other in start if other != symbol)
        step = start[symbol]
        return any(
            self._try({name: size + step * (name in pair) for name, size in start.items()}) is None
            for pair in (*pairs, set(start))
        )

    def _try(self, sizes: Sizes) -> str | None:
        """The error, if there is one."""
        key = tuple(sizes.values())
        if key not in self._errors:
            random = np.random.default_rng(self._settings.seed)
            given = {feed.name: feed.array(sizes, random) for feed in self._feeds}
            try:
                results = self._session.run(None, given)
            except Exception as error:
                self._errors[key] = str(error) or type(error).__name__
            else:
                self._errors[key] = self._broken_promise(given, results)
                self._taken += [sizes] * (self._errors[key] is None)
        return self._errors[key]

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
                if not self._taken and size == sizes[axis]:
                    self._promised.append((number, index, axis))
                elif (number, index, axis) in self._promised and size != sizes[axis]:
                    return f"its output {port} has the shape {list(shape)}"
        return None

    def _described(self, sizes: Sizes) -> tuple[str, ...]:
        return tuple(feed.described(sizes) for feed in self._feeds)

    def _proven(self, finding: Finding, proof: str, failed: Sizes | None = None) -> Finding:
        name, seed = self._result.name, self._settings.seed
        failed_with = self._described(failed) if failed else ()
        return replace(
            finding,
            status="confirmed",
            severity="error" if finding.fails_run else "note",
            models=(name,),
            evidence=(Evidence(name, "onnx", seed, (), failed_with, proof),),
        )

    def _concluded(self, findings: Sequence[Finding]) -> ModelResult:
        doubted = [each.symbol for each in self._faults if each.finding.fails_run]
        inputs = tuple(map(self._described, self._taken))
        valid_for = ValidRange(tuple(map(self._range, symbols_of(self._feeds))))
        result = replace(self._result, inputs=inputs, valid_for=valid_for, remarks=(_NO_EAGER,))
        if any(finding.fails_run for finding in findings):
            return result
        if doubted:
            remark = (
                f"it raised no error, but its graph does not hold for every {quoted(doubted[0])}"
            )
            return replace(result, remarks=(remark, _NO_EAGER))
        if len(inputs) == 1 and symbols_of(self._feeds):
            return replace(
                result, verdict="unchecked", reason="its axes never ran at a second size"
            )
        return replace(result, verdict="unchecked", reason=_ONLY_RAN, remarks=(), only_ran=True)

    def _range(self, symbol: str) -> DimRange:
        """The sizes that it took around the first, within those that it was exported for."""
        first, bounds = self._taken[0][symbol], self._bounds(symbol)
        taken = {sizes[symbol] for sizes in self._taken}
        refused = self._refused.get(symbol, set()) - taken
        step = bounds.step or (math.gcd(*taken) if len(taken) > 1 and refused else 1)
        refused = {size for size in refused if (size - first) % step == 0}
        names = dict(self._declared_names())
        own = [r for r in recorded_ranges(self._model) if names.get(r.symbol, r.symbol) == symbol]
        floor = max(
            [size + 1 for size in refused if size < first] + [r.low for r in own if r.low > 2],
            default=0,
        )
        ends = [end for end in (bounds.max, *(each.high for each in own)) if end is not None]
        if above := min((size for size in refused if size > first), default=None):
            ends.append(max(size for size in taken if size < above))
        high = min(ends, default=None)
        run = [size for size in taken if floor <= size <= (high or size)] or [high or floor]
        return DimRange(symbol, min(run), high, step, max(run))
