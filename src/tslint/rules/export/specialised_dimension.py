from tslint.analysis.events import Call
from tslint.analysis.library import vocabulary
from tslint.analysis.library.layers import time_axis
from tslint.analysis.values import Size, Value, live_tensor, varying_size
from tslint.catalogue.export import SPECIALISED_DIMENSION
from tslint.rules.check import EXPORTS, Problem, check, operators
from tslint.rules.phrases import a_size, called, origin
from tslint.rules.replaceable import replaceable

_RAMP = "build it from `torch.arange(n)`"
_WHOLE_AXIS = "pool a whole axis with `mean` or `amax`"
_WINDOWS = ("hann", "hamming", "blackman", "bartlett", "kaiser")
_POOLS = [name for name in vocabulary.POOLS if name.startswith(("avg", "max_pool"))]

# Where each operator takes the number that it needs to know, and what serves instead.
_CONCRETE: dict[str, tuple[int, str, str | None]] = {
    "linspace": (2, "steps", _RAMP),
    "logspace": (2, "steps", _RAMP),
    "one_hot": (1, "num_classes", "compare with `torch.arange(n)`"),
    "affine_grid": (1, "size", _RAMP),
    **{f"{name}_window": (0, "window_length", _RAMP) for name in _WINDOWS},
    **dict.fromkeys(_POOLS, (1, "kernel_size", _WHOLE_AXIS)),
    **{f"lp_pool{rank}d": (2, "kernel_size", None) for rank in (1, 2, 3)},
    **dict.fromkeys(("tril_indices", "triu_indices"), (0, "row", None)),
    **{f"adaptive_max_pool{rank}d": (1, "output_size", None) for rank in (2, 3)},
}


def _specialised(call: Call, value: Value | None, name: str, cure: str | None) -> Problem | None:
    size = varying_size(value)
    if size is None:
        return None
    message = f"{called(call)} needs a number for `{name}`, and so fixes {a_size(size)}"
    problem = Problem(
        SPECIALISED_DIMENSION, call.place, message, EXPORTS, (origin(size),), cure, fallback=True
    )
    return replaceable(problem, call.short_name, name)


@check(Call, operators(_CONCRETE))
def concrete_argument(call: Call) -> Problem | None:
    position, keyword, cure = _CONCRETE[call.short_name]
    return _specialised(call, call.argument(position, keyword), keyword, cure)


@check(Call, operators("unfold"))
def window_size(call: Call) -> Problem | None:
    position, keyword = (1, "kernel_size") if call.receiver is None else (2, "size")
    return _specialised(call, call.argument(position, keyword), keyword, None)


@check(Call, [f"torch.nn.{name}()" for name in ("RNN", "GRU", "LSTM")])
def sequence_length(call: Call) -> Problem | None:
    layer, sequence = call.layer, live_tensor(call.argument(0, "input"))
    if layer is None or sequence is None:
        return None
    axis = time_axis(layer)
    if axis is None or not Size((sequence.shape.at(axis),), None).varies:
        return None
    message = f"`torch.export` unrolls {called(call)}, and so fixes the length of the sequence"
    # The ONNX exporter has operators of its own for the other two.
    captures = EXPORTS if call.short_name == "RNN" else EXPORTS[:1]
    cure = "export one step of the recurrent cell, and loop in the caller"
    return Problem(SPECIALISED_DIMENSION, call.place, message, captures, help=cure)
