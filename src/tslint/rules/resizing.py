"""Reads the calls that resize, whether written as a function or as a layer."""

from tslint.analysis.events import Call
from tslint.analysis.library.vocabulary import RESIZES
from tslint.analysis.values import Value, is_none
from tslint.rules.check import operators

_LAYERS = ("Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d")
RESIZING = (*operators(RESIZES), *(f"torch.nn.{name}()" for name in _LAYERS))


def scale_factor(call: Call) -> Value | None:
    layer = call.layer
    factor = layer.argument(1, "scale_factor") if layer else call.argument(2, "scale_factor")
    return None if is_none(factor) else factor
