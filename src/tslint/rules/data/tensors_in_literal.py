from tslint.analysis.events import Call
from tslint.analysis.library.placement import LEGACY_CONSTRUCTORS
from tslint.analysis.values import Seq, live_tensor
from tslint.catalogue.data import TENSORS_IN_LITERAL
from tslint.rules.check import JIT, Problem, check, operators
from tslint.rules.phrases import called


@check(Call, operators("tensor as_tensor asarray new_tensor new"), LEGACY_CONSTRUCTORS)
def tensors_in_literal(call: Call) -> Problem | None:
    data = call.argument(1 if call.receiver else 0, "data")
    if not isinstance(data, Seq) or not live_tensor(data):
        return None
    message = f"{called(call)} copies computed tensors into a constant"
    return Problem(TENSORS_IN_LITERAL, call.place, message, (*JIT, "export"))
