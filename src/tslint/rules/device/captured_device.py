from tslint.analysis.events import Call
from tslint.catalogue.device import CAPTURED_DEVICE
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.phrases import called
from tslint.rules.placing import PLACING, device_of, source_of

_COUNTING = (
    "for an index, just drop `device=`; otherwise slice a buffer, or write `x.new_ones(n, "
    "dtype=torch.long).cumsum(0) - 1` for `arange(n)`"
)


@check(Call, PLACING)
def captured_device(call: Call) -> Problem | None:
    device = device_of(call)
    if device is None or device.kind != "captured" or call.name.startswith("."):
        return None
    message = f"{called(call)} follows a tensor's device, which the trace records as a constant"
    cure = _COUNTING if call.short_name == "arange" else None
    return Problem(CAPTURED_DEVICE, call.place, message, TRACE, (source_of(device),), cure)
