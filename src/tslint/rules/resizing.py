"""Reads the calls that resize, whether written as a function or as a layer."""

from tslint.analysis.events import Call
from tslint.analysis.library.vocabulary import RESIZES
from tslint.analysis.values import Value, is_none
from tslint.rules.check import operators

_LAYERS = ("Upsample", "UpsamplingBilinear2d", "UpsamplingNearest2d")
RESIZING = (*operators(RESIZES), *(f"torch.nn.{name}()" for name in _LAYERS))
RESIZING_LAYERS = tuple(f"torch.nn.{name}" for name in _LAYERS)
"""The calls that build such a layer."""


def scale_factor(call: Call) -> Value | None:
    layer = call.layer
    position = 1 if layer or call.name in RESIZING_LAYERS else 2
    factor = (layer or call).argument(position, "scale_factor")
    return None if is_none(factor) else factor
