from tslint.analysis.events import Call
from tslint.analysis.values import live_tensor
from tslint.catalogue.data import TENSOR_TO_NUMPY
from tslint.core.targets import CAPTURES, Capture
from tslint.rules.check import JIT, Problem, check, operators
from tslint.rules.phrases import called, use


@check(Call, "numpy.*", operators("numpy"))
def tensor_to_numpy(call: Call) -> Problem | None:
    if not live_tensor(*call.arguments()):
        return None
    message = f"{called(call)} hands a tensor to NumPy; what comes back is a constant"
    captures: tuple[Capture, ...] = CAPTURES if call.steers else (*JIT, "export")
    return Problem(TENSOR_TO_NUMPY, call.place, message, captures, (use(call),))
