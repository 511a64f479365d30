"""Shows the harm of a script that forgot `.eval()`."""

from collections.abc import Iterator

from tslint.catalogue.state import EXPORT_IN_TRAIN_MODE
from tslint.core.finding import Span
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.judging import judge
from tslint.dynamic.records.artifact import Exported
from tslint.dynamic.records.results import Fault
from tslint.dynamic.runtime import compare
from tslint.dynamic.runtime.inputs import describe


def train_mode_faults(call: Span, bench: Bench, exported: Exported) -> Iterator[Fault]:
    """Faults for an export in train mode. A scripted model can still be switched later."""
    artifact = exported.artifact
    if artifact.target.capture == "script" or not getattr(bench.model, "training", False):
        return
    model, example = bench.fresh(), exported.example
    model.eval()
    try:
        wanted = compare.leaves(bench.call(model, example))
        is_sensitive = compare.difference(wanted, bench.eager(example)) is not None
    except Exception:
        return
    got = judge.result(bench, artifact, example)
    mismatch = judge.compared(bench, artifact, example, wanted, got, "the export")
    if is_sensitive and mismatch:
        message = "the model is exported in train mode"
        proof = f"against the model in eval mode, {mismatch.description}"
        yield Fault(EXPORT_IN_TRAIN_MODE.code, call, message, proof, describe(example))
