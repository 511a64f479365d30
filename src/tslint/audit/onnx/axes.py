"""Judges a file's symbolic axes, by their recorded ranges and by the constants that they meet."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import onnx

from tslint.audit.onnx.branches import branch_at, own_sources
from tslint.audit.onnx.ranges import RecordedRange, recorded_ranges, symbols_in
from tslint.audit.onnx.reader import OnnxModel
from tslint.audit.onnx.ties import Tie, find_ties
from tslint.audit.onnx.wording import file_finding
from tslint.audit.ports import Port
from tslint.audit.quoting import quoted
from tslint.catalogue.deploy import NARROWED_AXIS, SIZE_CONSTANT
from tslint.core.finding import Finding, Span

if TYPE_CHECKING:
    from tslint.audit.onnx.flow import Flow

_ASSUMED_LEAST = 2
"""Export takes every size to be at least this, whatever the model does."""
_KERNEL_LIMIT = 65535
"""A bound from here up comes from the choice of a kernel."""
_IF_BRANCH = (
    "the file holds one side of this test of a size; `--dynamic --artifact` with the model shows "
    "whether that does harm"
)
_IF_DECLARED = (
    "if you declared that range, keep inputs within it; if not, `--dynamic --target onnx` on the "
    "source finds the line that narrowed it"
)


@dataclass(frozen=True)
class AxisFault:
    symbol: str
    finding: Finding
    size: int | None
    """A size that the file takes, where it shows one."""


class AxisAudit:
    def __init__(self, model: OnnxModel, skeleton: onnx.ModelProto) -> None:
        self._model, self._skeleton = model, skeleton

    @cached_property
    def _flow(self) -> "Flow":
        from tslint.audit.onnx.flow import Flow

        return Flow(self._skeleton.graph)

    @cached_property
    def _sources(self) -> list[Path]:
        return own_sources(self._model.proto)

    def faults(self) -> Iterator[AxisFault]:
        """The faults of the file's axes. Raises what shape inference raises."""
        ties = list(self._first_ties())
        for recorded in dict.fromkeys(recorded_ranges(self._model)):
            if recorded.low == recorded.high:
                own = [tie for tie in ties if tie.symbol == recorded.symbol]
                ties = [tie for tie in ties if tie not in own]
                yield self._held(recorded, own[0] if own else None)
            elif recorded.low > _ASSUMED_LEAST or (recorded.high or _KERNEL_LIMIT) < _KERNEL_LIMIT:
                yield self._bounded(recorded)
        yield from map(self._tied, ties)

    def _first_ties(self) -> Iterator[Tie]:
        """The ties, but for those that reach no output, follow another, or are tested for."""
        explained: dict[str, set[str]] = {}
        for tie in find_ties(self._skeleton, self._model.inputs):
            later = explained.setdefault(tie.symbol, set())
            if tie.node.output[0] in later or not self._flow.output_reached(tie.node.output):
                continue
            if not any(map(self._flow.depends_on_a_size, tie.conditions)):
                later |= set() if tie.may_be_meant else self._flow.after(tie.node.output)
                yield tie

    def _held(self, recorded: RecordedRange, tie: Tie | None) -> AxisFault:
        message = (
            f"{self._described(recorded.symbol)} looks dynamic, but its recorded range is the one "
            f"size {recorded.low}"
        ) + (f": {quoted(tie.node.op_type)} {tie.how}" if tie else "")
        node = tie.node if tie else None
        finding = file_finding(NARROWED_AXIS, self._model.path, message, recorded.symbol, node)
        return AxisFault(recorded.symbol, finding, recorded.low)

    def _bounded(self, recorded: RecordedRange) -> AxisFault:
        low, high = max(recorded.low, 1), recorded.high
        sizes = f"from {low} up" if high is None else f"from {low} to {high}"
        message = (
            f"{self._described(recorded.symbol)} was exported only for the range {sizes}, "
            "and nothing in the file checks that"
        )
        finding = file_finding(NARROWED_AXIS, self._model.path, message, recorded.symbol)
        if branch := self._branch_behind(recorded):
            finding = replace(finding, span=branch, help=_IF_BRANCH)
        else:
            finding = replace(finding, severity="note", help=_IF_DECLARED)
        return AxisFault(recorded.symbol, finding, None)

    def _branch_behind(self, recorded: RecordedRange) -> Span | None:
        """The branch that may have set a bound: the record does not say if it was declared."""
        ends = (recorded.low, recorded.high or 0)
        bounds = [end for end in ends if _ASSUMED_LEAST < end < _KERNEL_LIMIT]
        return branch_at(self._sources, bounds) if bounds and not recorded.is_named else None

    def _tied(self, tie: Tie) -> AxisFault:
        output = self._flow.output_reached(tie.node.output) or ""
        message = (
            f"{self._described(tie.symbol)} looks dynamic, but {quoted(tie.node.op_type)} "
            f"{tie.how}, on the way to the output {quoted(output)}"
        )
        finding = file_finding(
            SIZE_CONSTANT,
            self._model.path,
            message,
            f"{tie.symbol} {tie.how}",
            tie.node,
            severity="note" if tie.may_be_meant else None,
        )
        return AxisFault(tie.symbol, finding, tie.size)

    def _uses(self, symbol: str) -> Iterator[tuple[Port, int]]:
        for port in self._model.inputs:
            for index, axis in enumerate(port.axes or ()):
                if symbol == axis or symbol in symbols_in(axis):
                    yield port, index

    def _described(self, symbol: str) -> str:
        name = self._model.path.name
        for port, index in self._uses(symbol):
            return f"in {name}, axis {index} of {quoted(port.name)} ({quoted(symbol)})"
        return f"in {name}, one of the inputs' axes"
