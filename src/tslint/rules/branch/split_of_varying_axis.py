from tslint.analysis.events import Call
from tslint.analysis.values import Const, Plain, Size, integer, live_tensor, string, varying_size
from tslint.catalogue.branch import SPLIT_OF_VARYING_AXIS
from tslint.core.targets import Capture
from tslint.rules.check import GRAPHS, Problem, check, operators
from tslint.rules.phrases import a_size, called, origin

_FROZEN = "so the number of pieces is frozen"


@check(Call, operators("unbind split"))
def pieces_of_axis(call: Call) -> Problem | None:
    splits = call.short_name == "split"
    amount = call.argument(1, "split_size", "split_size_or_sections") if splits else Const(1)
    tensor = live_tensor(call.argument(0, "input", "tensor"))
    axis = integer(call.argument(2 if splits else 1, "dim") or Const(0))
    if tensor is None or axis is None or call.unpacked:
        return None
    if string(amount) is not None:
        return None  # It is text that is split.
    # A setting may as well be a list of lengths, and then the count is fixed.
    if not isinstance(amount, Const | Plain) or (isinstance(amount, Plain) and amount.frozen_by):
        return None
    length = Size((tensor.shape.at(axis),), None, "match" if axis == -1 else "axis")
    if not length.varies:
        return None
    message = f"{called(call)} cuts axis {axis}, which varies, {_FROZEN}"
    return Problem(SPLIT_OF_VARYING_AXIS, call.place, message, GRAPHS, (origin(length),))


@check(Call, operators("split chunk"))
def pieces_by_size(call: Call) -> Problem | None:
    amount = call.argument(1, "split_size", "split_size_or_sections", "chunks")
    size = varying_size(amount) if isinstance(amount, Size) else None
    if size is None:
        return None
    targets: tuple[Capture, ...] = GRAPHS if call.short_name == "chunk" else ("trace", "onnx")
    message = f"{called(call)} takes a constant, and so freezes {a_size(size)}"
    return Problem(SPLIT_OF_VARYING_AXIS, call.place, message, targets, (origin(size),))
