"""Asks Dynamo which reads of a tensor's value a strict export follows.

The ONNX exporter falls back on that export, which can compute with `int(tensor)`. Such a line is
refused only while another one keeps the fallback from working.
"""

from contextlib import suppress
from pathlib import Path

import torch

from tslint import locate
from tslint.catalogue.data import TENSOR_TO_PYTHON
from tslint.core.patching import quiet
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime.inputs import copied
from tslint.dynamic.targets.program.capture import on_this_machine
from tslint.dynamic.targets.program.sources import stack_spans
from tslint.internals import exporters


def without_followed_reads(bench: Bench, faults: list[Fault]) -> list[Fault]:
    """The faults that would remain if the ONNX exporter's fallback could be used."""
    places = {locate.statement_key(fault.span) for fault in faults}
    if len(places) < 2 or all(fault.code != TENSOR_TO_PYTHON.code for fault in faults):
        return faults
    captured, stops = _statements_seen(bench)
    # A stop at a line with no fault may come from any of the reads, as in `range(n)`.
    followed = captured - stops if stops <= places else set()
    kept = (
        f
        for f in faults
        if f.code != TENSOR_TO_PYTHON.code or locate.statement_key(f.span) not in followed
    )
    return list(kept) or faults


def _statements_seen(bench: Bench) -> list[set[tuple[Path, int]]]:
    """The statements that Dynamo puts into a graph, and those at which it stops."""
    with suppress(Exception), on_this_machine(bench), quiet(), torch.no_grad():
        tensors = bench.arguments(copied(bench.example))
        return [
            {locate.statement_key(span) for text in stacks for span in stack_spans(text)[:1]}
            for stacks in exporters.dynamo_stacks(bench.entry(bench.fresh()), tensors)
        ]
    return [set(), set()]
