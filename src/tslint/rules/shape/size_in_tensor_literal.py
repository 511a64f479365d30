from tslint.analysis.events import Call
from tslint.analysis.library.placement import LEGACY_CONSTRUCTORS
from tslint.analysis.values import Seq, Sizes, varying_size
from tslint.catalogue.shape import SIZE_IN_TENSOR_LITERAL
from tslint.core.targets import CAPTURES
from tslint.rules.check import GRAPHS, TRACE, Problem, check, operators
from tslint.rules.phrases import a_size, called, origin

_HARMED = {"tensor": TRACE, "as_tensor": GRAPHS, "asarray": GRAPHS}


@check(Call, operators("tensor as_tensor asarray new_tensor new"), LEGACY_CONSTRUCTORS)
def size_in_tensor_literal(call: Call) -> Problem | None:
    data = call.argument(1 if call.receiver else 0, "data")
    takes_a_shape = call.short_name not in (*_HARMED, "new_tensor")
    is_shape = isinstance(data, Sizes) or (isinstance(data, Seq) and data.kind == "size")
    if not isinstance(data, Seq | Sizes) or (takes_a_shape and is_shape):
        return None
    size = varying_size(data)
    if size is None:
        return None
    message = f"{called(call)} copies {a_size(size)} into a constant"
    targets = _HARMED.get(call.short_name, CAPTURES)
    return Problem(SIZE_IN_TENSOR_LITERAL, call.place, message, targets, (origin(size),))
