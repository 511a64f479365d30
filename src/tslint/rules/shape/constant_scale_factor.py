from tslint.analysis.events import Call
from tslint.analysis.values import live_tensor, varying_size
from tslint.catalogue.shape import CONSTANT_SCALE_FACTOR
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.resizing import RESIZING, scale_factor

_SAFE_FROM = (1, 1)


@check(Call, RESIZING)
def constant_scale_factor(call: Call) -> Problem | None:
    version = call.place.activation.settings.torch_version
    if version is None or version >= _SAFE_FROM:
        return None
    factor = scale_factor(call)
    if factor is None or varying_size(factor) or not live_tensor(call.argument(0, "input")):
        return None
    message = "before torch 1.1, a trace freezes the output size that `scale_factor` gives"
    return Problem(CONSTANT_SCALE_FACTOR, call.place, message, TRACE)
