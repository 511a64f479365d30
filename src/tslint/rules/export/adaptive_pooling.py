from dataclasses import replace

from tslint.analysis.events import Call
from tslint.analysis.library import vocabulary
from tslint.analysis.values import (
    Const,
    Size,
    Sizes,
    Value,
    integer,
    is_none,
    leaves,
    live_tensor,
    string,
    varying_size,
)
from tslint.catalogue.export import ADAPTIVE_POOLING
from tslint.rules.check import ONNX, Problem, check, operators
from tslint.rules.phrases import called
from tslint.rules.replaceable import replaceable

_LAYERS = [f"torch.nn.Adaptive{kind}Pool{rank}d()" for kind in ("Avg", "Max") for rank in (1, 2, 3)]


@check(Call, operators(vocabulary.ADAPTIVE_POOLS), _LAYERS)
def adaptive_pooling(call: Call) -> Problem | None:
    layer, source = call.layer, live_tensor(call.argument(0, "input"))
    wanted = layer.argument(0, "output_size") if layer else call.argument(1, "output_size")
    if source is None or wanted is None:
        return None
    if call.short_name.startswith("adaptive_max") and varying_size(wanted):
        return None  # That fixes the size for every exporter, which is TSL802.
    rank = int(call.short_name[-2])
    kept = [is_none(side) for side in leaves(wanted)]
    # Only pooling to a single cell becomes a mean, and an axis that is kept has many.
    keeps_some = any(kept) and not all(kept)
    axes = [source.shape.at(axis) for axis in range(-rank, 0)]
    if keeps_some:
        axes = [axis for axis, is_kept in zip(axes, kept, strict=False) if not is_kept]
    if not (keeps_some or _has_several_cells(wanted)) or not Size(tuple(axes), None).varies:
        return None
    problem = replaceable(_frozen_windows(call), call.short_name, "input")
    if problem and keeps_some and not _has_several_cells(wanted):
        reduction = "amax" if "max" in call.short_name.lower() else "mean"
        return replace(problem, help=f"pool the one axis with `x.{reduction}(dim, keepdim=True)`")
    return problem


@check(Call, operators("interpolate"))
def resizing_by_area(call: Call) -> Problem | None:
    source, factor = live_tensor(call.argument(0, "input")), call.argument(2, "scale_factor")
    if source is None or string(call.argument(3, "mode")) != "area":
        return None
    shrinks = isinstance(factor, Const) and isinstance(factor.value, float) and factor.value < 1
    if not (shrinks or _has_several_cells(call.argument(1, "size"))):
        return None
    if not Size((source.shape.at(2), source.shape.at(-1)), None).varies:
        return None
    return replaceable(_frozen_windows(call), "interpolate", "input")


def _has_several_cells(sides: Value | None) -> bool:
    return any(isinstance(each, Size | Sizes) or (integer(each) or 1) > 1 for each in leaves(sides))


def _frozen_windows(call: Call) -> Problem:
    message = f"in ONNX, {called(call)} keeps the windows that suit the example's size"
    rule = ADAPTIVE_POOLING
    return Problem(rule, call.place, message, ONNX, help=rule.help, fallback=True)
