from tslint.analysis.events import Call
from tslint.analysis.values import Const, Size, integer, live_tensor, varying_size
from tslint.catalogue.export import EXPORT_FAILURE
from tslint.rules.check import ONNX, Problem, check, operators
from tslint.rules.phrases import a_size, origin


@check(Call, operators("roll"))
def roll_by_size(call: Call) -> Problem | None:
    size = varying_size(call.argument(1, "shifts"))
    if size is None:
        return None
    message = f"the ONNX exporter cannot roll by {a_size(size)}"
    cure = "join two slices with `torch.cat`"
    return Problem(EXPORT_FAILURE, call.place, message, ONNX, (origin(size),), cure, fallback=True)


@check(Call, operators("chunk"))
def chunks_of_varying_axis(call: Call) -> Problem | None:
    tensor = live_tensor(call.argument(0, "input"))
    axis = integer(call.argument(2, "dim") or Const(0))
    # Code chunks its channels far more often, so the axis must be sure to vary.
    if tensor is None or axis is None or not Size((tensor.shape.at(axis),), None, "match").varies:
        return None
    message = f"the ONNX exporter cannot chunk axis {axis}, which varies"
    return Problem(EXPORT_FAILURE, call.place, message, ONNX, help="cut slices", fallback=True)
