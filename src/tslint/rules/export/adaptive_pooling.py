from tslint.analysis.events import Call
from tslint.analysis.library import vocabulary
from tslint.analysis.values import Size, Sizes, integer, leaves, live_tensor, varying_size
from tslint.catalogue.export import ADAPTIVE_POOLING
from tslint.rules.check import ONNX, Problem, check, operators
from tslint.rules.phrases import called
from tslint.rules.replaceable import replaceable

_LAYERS = [f"torch.nn.Adaptive{kind}Pool{rank}d()" for kind in ("Avg", "Max") for rank in (1, 2, 3)]


@check(Call, operators(vocabulary.ADAPTIVE_POOLS), _LAYERS)
def adaptive_pooling(call: Call) -> Problem | None:
    layer, source = call.layer, live_tensor(call.argument(0, "input"))
    wanted = layer.argument(0, "output_size") if layer else call.argument(1, "output_size")
    several_cells = any(
        isinstance(side, Size | Sizes) or (integer(side) or 1) > 1 for side in leaves(wanted)
    )
    if source is None or not several_cells:
        return None
    if call.short_name.startswith("adaptive_max") and varying_size(wanted):
        return None  # That fixes the size for every exporter, which is TSL802.
    rank = int(call.short_name[-2])
    if not Size(tuple(source.shape.at(axis) for axis in range(-rank, 0)), None).varies:
        return None
    message = f"in ONNX, {called(call)} keeps the windows that suit the example's size"
    rule = ADAPTIVE_POOLING
    problem = Problem(rule, call.place, message, ONNX, help=rule.help, fallback=True)
    return replaceable(problem, call.short_name, "input")
