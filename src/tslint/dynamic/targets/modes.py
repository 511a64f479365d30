"""Finds the line at which a model asks whether it is being exported, and computes otherwise."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch

from tslint.catalogue.data import OUTPUT_MISMATCH
from tslint.core.finding import Span
from tslint.core.targets import Capture
from tslint.dynamic.artifact import Mismatch
from tslint.dynamic.patching import patched
from tslint.dynamic.probing import compare
from tslint.dynamic.probing.bench import Bench
from tslint.dynamic.probing.inputs import describe
from tslint.dynamic.results import Fault
from tslint.locate import current_sites, is_user_file

_EXPORTING = (("compiler", "is_compiling"), ("compiler", "is_exporting"))
_QUERIES: dict[Capture, tuple[tuple[str, str], ...]] = {
    "trace": (("jit", "is_tracing"), ("onnx", "is_in_onnx_export")),  # The legacy ONNX exporter.
    "script": (("jit", "is_scripting"),),
    "export": _EXPORTING,
    "onnx": (*_EXPORTING, ("onnx", "is_in_onnx_export")),
}
_MOST_QUERIES = 12


def mode_faults(bench: Bench, capture: Capture, mismatch: Mismatch) -> list[Fault]:
    """Runs eager mode with one query at a time answered as the exporter would answer it."""
    asked: list[Span] = []
    _differs(bench, capture, mismatch, None, asked)
    queries = list(dict.fromkeys(asked))[:_MOST_QUERIES]
    guilty = (span for span in queries if _differs(bench, capture, mismatch, span, []))
    return [
        Fault(
            OUTPUT_MISMATCH.code,
            span,
            "under the exporter the code takes another way here, and gives another result",
            mismatch.description,
            describe(mismatch.example),
            help="make both ways compute the same, or check the model in its export mode",
        )
        for span in guilty
    ]


def _differs(
    bench: Bench, capture: Capture, mismatch: Mismatch, chosen: Span | None, asked: list[Span]
) -> bool:
    wanted = bench.eager(mismatch.example)
    bench.reset()
    try:
        with _answering(capture, chosen, asked):
            got = compare.leaves(bench.call(bench.model, mismatch.example))
    except Exception:
        return False  # That way may need the exporter in order to run at all.
    finally:
        bench.reset()
    return compare.difference(wanted, got) is not None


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
