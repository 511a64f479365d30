"""Repairs of an ONNX file, and other ways to have it made."""

from collections.abc import Iterator, Sequence

from tslint.catalogue.data import UNTRACED_ALIAS
from tslint.dynamic.curing.plan import Attempt, Intrusion, Way
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.workarounds import Workaround

LEGACY_EXPORTER = Workaround(
    "uses the TorchScript-based exporter, with `dynamo=False`", options={"dynamo": False}
)
_UNOPTIMISED = Workaround("exports with `optimize=False`", options={"optimize": False})
_WITHOUT_SHAPES = Workaround(
    "removes the sizes that the file declares for its values, as ONNX Runtime relies on wrong ones",
    imports=frozenset({"import onnx"}),
    repair=(
        "proto = onnx.load(path, load_external_data=False)",
        "del proto.graph.value_info[:]",
        "for value in proto.graph.output:",
        "    for axis in value.type.tensor_type.shape.dim:",
        "        axis.Clear()",
        "onnx.save(proto, path)",
    ),
)
_BOTH = Workaround(
    f"{_UNOPTIMISED.summary}, and {_WITHOUT_SHAPES.summary}",
    imports=_WITHOUT_SHAPES.imports,
    options=_UNOPTIMISED.options,
    repair=_WITHOUT_SHAPES.repair,
)


def repairs(fault: Fault, attempt: Attempt) -> Iterator[Way]:
    """For the default exporter's faults that no test of a size in the model's code explains."""
    if fault.cause.stage == "optimiser":
        yield Way.of(Intrusion.SETTING, _UNOPTIMISED, "repair")
    elif any(each.error for each in attempt.mismatches):
        yield from (Way.of(Intrusion.REPAIR, each, "repair") for each in (_WITHOUT_SHAPES, _BOTH))
    elif fault.cause.stage == "loading" and not fault.cause.lacks:
        yield Way.of(Intrusion.REPAIR, _BOTH, "repair")


def suits_the_tracer(faults: Sequence[Fault]) -> bool:
    """Whether these may be the default exporter's faults alone. A trace freezes Python's work."""
    return all(
        fault.kind in ("export", "trace") or fault.code == UNTRACED_ALIAS.code for fault in faults
    )
