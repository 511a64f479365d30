from tslint.analysis.events import Call
from tslint.analysis.library.placement import requested_device
from tslint.catalogue.device import TENSOR_WITHOUT_DEVICE
from tslint.rules.check import JIT, Problem, check
from tslint.rules.phrases import called
from tslint.rules.placing import MAKING, clashes_on_gpu


@check(Call, MAKING)
def tensor_without_device(call: Call) -> Problem | None:
    if call.used_at is None or requested_device(call):
        return None
    message = f"{called(call)} makes a tensor on the CPU, wherever the model runs"
    notes = ((call.used_at, "it meets the model's tensors here"),)
    return Problem(
        TENSOR_WITHOUT_DEVICE, call.place, message, JIT, notes, stops_eager=clashes_on_gpu(call)
    )
