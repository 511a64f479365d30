"""What the rules about an export call share."""

from functools import partial

import libcst as cst

from tslint.analysis.events import Place
from tslint.analysis.library.export_arguments import ExampleInput, ExportCall
from tslint.analysis.values import truth
from tslint.core.targets import NEW_ONNX_BY_DEFAULT
from tslint.rules.check import Problem

call_problem = partial(Problem, for_any_target=True)


def is_legacy(call: ExportCall) -> bool | None:
    """Whether it uses the ONNX exporter that traces. None where the source does not say."""
    if call.capture != "onnx":
        return False
    if call.dynamo is not None:
        return None if (dynamo := truth(call.dynamo)) is None else not dynamo
    settings = call.place.activation.settings
    is_old = (settings.torch_version or NEW_ONNX_BY_DEFAULT) < NEW_ONNX_BY_DEFAULT
    return is_old or settings.capture_of("onnx") == "onnx-legacy"


def at_callee(call: ExportCall) -> Place:
    """An export call spans many lines, and its name is enough to show."""
    node = call.place.node
    return call.place.at(node.func) if isinstance(node, cst.Call) else call.place


def name_of(call: ExportCall, example: ExampleInput) -> str:
    if example.parameter:
        return f"`{example.parameter}`"
    position = next(n for n, each in enumerate(call.examples or (), 1) if each is example)
    return f"input {position}"
