"""Finds the line at which a model asks whether it is being exported, and computes otherwise."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext

import torch
from torch import Tensor

from tslint.catalogue.data import OUTPUT_MISMATCH
from tslint.core.finding import Span
from tslint.core.patching import patched
from tslint.core.targets import Capture
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import judge, ties
from tslint.dynamic.records.artifact import Artifact, Mismatch
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare
from tslint.locate import current_sites, is_user_file

_TRACING = (("jit", "is_tracing"), ("onnx", "is_in_onnx_export"))
_EXPORTING = (("compiler", "is_compiling"), ("compiler", "is_exporting"))
_QUERIES: dict[Capture, tuple[tuple[str, str], ...]] = {
    "trace": _TRACING,
    "onnx-legacy": _TRACING,
    "script": (("jit", "is_scripting"),),
    "export": _EXPORTING,
    "onnx": (*_EXPORTING, ("onnx", "is_in_onnx_export")),
}
_MOST_QUERIES = 12


def mode_faults(
    bench: Bench, capture: Capture, mismatch: Mismatch, artifact: Artifact | None = None
) -> list[Fault]:
    """Runs eager mode with one query at a time answered as the exporter would answer it.

    Given the artifact, a query is blamed only if that brings eager mode nearer to it.
    """
    asked: list[Span] = []
    example = mismatch.example
    usual = bench.rerun(example, _answering(capture, None, asked))
    queries = list(dict.fromkeys(asked))[:_MOST_QUERIES]
    got = judge.result(bench, artifact, example) if artifact and queries else None
    decisions = (artifact.decisions(example) if artifact and queries else None) or ()

    def answered(chosen: Span | None) -> list[Tensor] | None:
        following = ties.Following(decisions) if decisions else nullcontext()
        return bench.rerun(example, _answering(capture, chosen, []), following)

    def is_guilty(span: Span) -> bool:
        other = answered(span)  # None where that way needs the exporter in order to run at all.
        if usual is None or other is None or not compare.difference(usual, other):
            return False
        if not isinstance(got, list) or bench.writes_state:
            return True
        return compare.distance(other, got) <= compare.distance(usual, got)

    usual = answered(None) if decisions else usual
    message = "under the exporter the code takes another way here, and gives another result"
    cure = "make both ways compute the same, or check the model in its export mode"
    guilty = filter(is_guilty, queries)
    return [fault_at(bench, OUTPUT_MISMATCH, [at], message, mismatch, help=cure) for at in guilty]


@contextmanager
def _answering(capture: Capture, chosen: Span | None, asked: list[Span]) -> Iterator[None]:
    def answer() -> bool:
        sites = current_sites() if is_user_file(sys._getframe(1).f_code.co_filename) else ()
        asked.extend(site.expression for site in sites[:1])
        return bool(sites) and asked[-1] == chosen

    with ExitStack() as stack:
        for module, name in _QUERIES[capture]:
            stack.enter_context(patched(getattr(torch, module), name, answer))
        yield
