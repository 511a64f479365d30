"""Calls that ONNX Runtime cannot run because of their operands, which the tables do not vary."""

from tslint.analysis.events import Call
from tslint.analysis.library import dtypes
from tslint.analysis.values import Seq, Tensor, integer, leaves, live_tensor, varying_size
from tslint.catalogue.operators import UNRUNNABLE_OPERATOR
from tslint.catalogue.operators.cures import cures_of_failure
from tslint.catalogue.operators.table import Failure
from tslint.rules.check import ONNX, Problem, check, operators
from tslint.rules.phrases import a_size, called


def _unrunnable(call: Call, message: str, cure: str | None = None) -> Problem:
    name = call.short_name
    cures = cures_of_failure(name, {}, Failure("fails", {}), "onnx")
    advice = cure or cures[0].advice
    return Problem(
        UNRUNNABLE_OPERATOR, call.place, message, ONNX, help=advice, cures=cures, fallback=True
    )


@check(Call, operators("squeeze"))
def squeeze_of_long_axis(call: Call) -> Problem | None:
    tensor, axis = live_tensor(call.argument(0, "input")), integer(call.argument(1, "dim"))
    if tensor is None or axis is None or not tensor.shape.at(axis).is_long:
        return None
    message = f"axis {axis} is longer than 1, so torch ignores this `squeeze` and ONNX raises"
    return _unrunnable(call, message, "remove the `squeeze`, or name an axis of length 1")


@check(Call, operators("cross_entropy"), "torch.nn.CrossEntropyLoss()")
def soft_targets(call: Call) -> Problem | None:
    target = live_tensor(call.argument(1, "target"))
    if not dtypes.is_float(target):
        return None
    message = "ONNX's cross-entropy takes class indices, and this one is given probabilities"
    cure = "write it out, as `-(target * logits.log_softmax(1)).sum(1)`, and reduce that as before"
    return _unrunnable(call, message, cure)


@check(Call, operators("einsum stack"))
def mixed_dtypes(call: Call) -> Problem | None:
    operands = [each for each in leaves(Seq(call.args)) if isinstance(each, Tensor)]
    whole = next((each.dtype for each in operands if each.dtype in dtypes.INTEGERS), None)
    if whole is None or not any(map(dtypes.is_float, operands)):
        return None
    message = f"{called(call)} is given {whole} and floats, which torch promotes and ONNX does not"
    return _unrunnable(call, message, f"cast the {whole} operand first, with `.type_as(other)`")


@check(Call, operators("irfft irfft2 irfftn"))
def inverse_of_changed_spectrum(call: Call) -> Problem | None:
    """A spectrum that comes straight from `rfft`, or from `view_as_complex`, may well work."""
    spectrum, sizes = (
        live_tensor(call.argument(0, "input")),
        list(leaves(call.argument(1, "s", "n"))),
    )
    size = varying_size(*sizes[-1:])
    if spectrum is None or not spectrum.joins_parts or size is None:
        return None
    if call.place.activation.settings.fixed_shapes:
        return None
    message = f"ONNX Runtime cannot run {called(call)} of a rebuilt spectrum to {a_size(size)}"
    return _unrunnable(call, message)
