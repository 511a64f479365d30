"""Finds the calls whose nodes the ONNX exporter's optimiser breaks.

It takes `x + 1e-8` for `x + 0`, for one. The graph from before the optimiser is optimised again,
with the nodes of some calls hidden from it, until the file is right.
"""

from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

import onnx_ir as ir
import torch

from tslint.catalogue.export import TRANSLATION_MISMATCH
from tslint.core import nests
from tslint.core.patching import quiet
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.bench.faults import fault_at
from tslint.dynamic.judging import judge
from tslint.dynamic.judging.culprits import first_by_bisection
from tslint.dynamic.records.artifact import Artifact, Mismatch
from tslint.dynamic.records.results import Cause, Fault
from tslint.dynamic.targets.refused.calls import Call
from tslint.dynamic.targets.refused.detour import Detour
from tslint.locate import ONNX_STACK_KEY, Site, text_lines

_HIDDEN = "tslint.hidden"
"""The domain of an operator that the optimiser knows nothing of."""
_CURE = "pass `optimize=False` to `torch.onnx.export`"
_FOR_NUMBERS = (
    "; or use a constant further from 0 and 1, or `.clamp(min=...)` for a value that is never "
    "negative, which change eager results"
)


def optimiser_faults(
    bench: Bench, plain: Path, detour: Detour, load: Callable[[Path], Artifact], mismatch: Mismatch
) -> list[Fault]:
    """Blames the calls. `plain` is unoptimised, and `detour` knows the call behind each node."""

    def call_of(node: ir.Node) -> Call | None:
        stack = "" if node.domain else node.metadata_props.get(ONNX_STACK_KEY, "")
        # Arithmetic on Python numbers, as in `x.item() + 1e-8`, has a line and is no call.
        sites = tuple(Site(*line) for line in text_lines(stack))[::-1]
        return detour.call_in(stack) or (Call(None, sites, ()) if sites else None)

    def is_right(spared: Sequence[Call]) -> bool:
        model, places = ir.load(plain), {call.place for call in (*guilty, *spared)}
        for node in model.graph.all_nodes():
            if (call := call_of(node)) and call.place in places:
                node.domain = _HIDDEN
        ir.save(_optimised(model), trial := plain.with_stem("spared"))
        with closing(load(trial)) as artifact:
            return not judge.mismatch(bench, artifact, mismatch.example)

    calls = filter(None, map(call_of, ir.load(plain).graph.all_nodes()))
    suspects, guilty = list({call.place: call for call in calls}.values()), list[Call]()
    if not is_right(suspects):
        return []
    while found := first_by_bisection(suspects, is_right):
        guilty.append(found)
        del suspects[suspects.index(found) :]
    return [_fault(bench, call, mismatch) for call in reversed(guilty)]


def _optimised(model: ir.Model) -> ir.Model:
    model.opset_imports[_HIDDEN] = 1
    with quiet():
        program = torch.onnx.ONNXProgram(model, None)
        program.optimize()
    for node in program.model.graph.all_nodes():
        node.domain = node.domain.removeprefix(_HIDDEN)
    return program.model


def _is_nearly_neutral(number: float) -> bool:
    return number not in (0, 1) and min(abs(number), abs(number - 1)) < 1e-4


def _fault(bench: Bench, call: Call, mismatch: Mismatch) -> Fault:
    subject = f"`{call.name}`" if call.name else "this line"
    message, cure = f"the ONNX exporter's optimiser changes what {subject} computes", _CURE
    if (numbers := nests.leaves(call.args, float)) and _is_nearly_neutral(numbers[0]):
        message = f"the ONNX exporter's optimiser drops this {numbers[0]!r}, as if it had no effect"
        cure += _FOR_NUMBERS
    cause = Cause(stage="optimiser")
    return fault_at(
        bench, TRANSLATION_MISMATCH, call.sites, message, mismatch, help=cure, cause=cause
    )
