import libcst as cst

from tslint.analysis.events import Operation
from tslint.analysis.values import Size, integer
from tslint.catalogue.operators import MISTRANSLATED_OPERATOR
from tslint.rules.check import ONNX, Problem, check
from tslint.rules.phrases import origin, quote


@check(Operation)
def negative_floor(division: Operation) -> Problem | None:
    size, place = division.left, division.place
    if division.operator is not cst.FloorDivide or division.in_place or not isinstance(size, Size):
        return None
    is_exact = size.form == "fraction" or integer(division.right) in (1, -1)
    if is_exact or not size.varies or place.activation.settings.fixed_shapes:
        return None
    message = f"{quote(place)} is negative, and ONNX rounds it toward zero where Python rounds down"
    cure = "divide before you negate: `-n // k` is `-((n + k - 1) // k)`"
    return Problem(MISTRANSLATED_OPERATOR, place, message, ONNX, (origin(size),), cure)
