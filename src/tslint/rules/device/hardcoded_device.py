from tslint.analysis.events import Call
from tslint.catalogue.device import HARDCODED_DEVICE
from tslint.rules.check import JIT, Problem, check
from tslint.rules.phrases import called
from tslint.rules.placing import PLACING, device_of, source_of


@check(Call, PLACING)
def hardcoded_in_forward(call: Call) -> Problem | None:
    device = device_of(call)
    if device is None or device.kind == "captured" or call.name.startswith("."):
        return None
    if device.kind == "cpu" and call.used_at is None:
        return None  # It only leaves for NumPy, serves as an index, or is moved back.
    where = {"cuda": "CUDA", "cpu": "the CPU"}.get(device.kind, "the device that was set at export")
    message = f"{called(call)} ties the exported model to {where}"
    notes = (source_of(device), (call.used_at, "it meets the model's tensors here"))
    return Problem(HARDCODED_DEVICE, call.place, message, JIT, notes)


@check(Call, PLACING, phases=("init", "global"))
def cuda_while_building(call: Call) -> Problem | None:
    device = device_of(call)
    if device is None or device.kind != "cuda" or call.place.conditional:
        return None
    message = f"{called(call)} needs CUDA, so the model cannot be built without it"
    cure = (
        "build on the CPU, register tensors as buffers with `persistent=False`, and let the "
        "caller move the model"
    )
    return Problem(HARDCODED_DEVICE, call.place, message, JIT, (source_of(device),), cure)
