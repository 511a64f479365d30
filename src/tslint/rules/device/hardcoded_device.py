from collections.abc import Iterator

from tslint.analysis.events import Call
from tslint.catalogue.device import EXPORT_ON_GPU, HARDCODED_DEVICE
from tslint.rules.check import EXPORTS, JIT, Problem, check
from tslint.rules.phrases import called
from tslint.rules.placing import PLACING, clashes_on_gpu, device_of, is_exported_on_gpu, source_of


@check(Call, PLACING)
def hardcoded_in_forward(call: Call) -> Iterator[Problem]:
    device, place = device_of(call), call.place
    if device is None or device.kind == "captured" or call.name.startswith("."):
        return
    if device.kind == "cpu" and call.used_at is None:
        return  # It only leaves for NumPy, serves as an index, or is moved back.
    where = {"cuda": "CUDA", "cpu": "the CPU"}.get(device.kind, "the device that was set at export")
    message = f"{called(call)} ties the exported model to {where}"
    notes = (source_of(device), (call.used_at, "it meets the model's tensors here"))
    yield Problem(HARDCODED_DEVICE, place, message, JIT, notes)
    # The other files can be moved, so only a model that fails where it is exported is harmed.
    if device.kind == "cuda" and not place.conditional and not is_exported_on_gpu(call):
        message = f"{called(call)} needs CUDA, so the model cannot be exported on the CPU"
        cure = EXPORT_ON_GPU
        yield Problem(HARDCODED_DEVICE, place, message, EXPORTS, notes, cure, stops_eager=True)
    elif device.kind == "cpu" and clashes_on_gpu(call):
        message = f"{called(call)} names the CPU, so the model cannot be exported on a GPU"
        yield Problem(HARDCODED_DEVICE, place, message, EXPORTS, notes, stops_eager=True)


@check(Call, PLACING, phases=("init", "global"))
def cuda_while_building(call: Call) -> Iterator[Problem]:
    device, place = device_of(call), call.place
    if device is None or device.kind != "cuda" or place.conditional:
        return
    message = f"{called(call)} needs CUDA, so the model cannot be built without it"
    cure = (
        "build on the CPU, register tensors as buffers with `persistent=False`, and let the "
        "caller move the model"
    )
    notes = (source_of(device),)
    yield Problem(HARDCODED_DEVICE, place, message, JIT, notes, cure)
    if not is_exported_on_gpu(call):
        yield Problem(HARDCODED_DEVICE, place, message, EXPORTS, notes, cure, stops_eager=True)
