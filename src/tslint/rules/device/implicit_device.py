from tslint.analysis.events import Call
from tslint.analysis.library.placement import requested_device
from tslint.analysis.values import Size, Tensor, live_tensor
from tslint.catalogue.device import IMPLICIT_DEVICE
from tslint.rules.check import JIT, TRACE, Problem, check, operators
from tslint.rules.phrases import called


@check(Call, operators("new_tensor new"))
def constant_beside_tensor(call: Call) -> Problem | None:
    source = call.argument(0)
    if not isinstance(source, Tensor) or source.on_cpu_since or requested_device(call):
        return None
    message = f"{called(call)} records the device that the tensor has while it is traced"
    return Problem(IMPLICIT_DEVICE, call.place, message, JIT)


@check(Call, operators("as_tensor tensor"))
def tensor_of_tensor(call: Call) -> Problem | None:
    source = call.argument(0, "data")
    if not isinstance(source, Tensor) or not live_tensor(source) or requested_device(call):
        return None
    message = f"{called(call)} of a tensor records the device that it has while it is traced"
    cure = "write `x` for `as_tensor(x)`, and `x.detach().clone()` for `tensor(x)`"
    return Problem(IMPLICIT_DEVICE, call.place, message, TRACE, help=cure)


@check(Call, operators("repeat_interleave"))
def repeated_by_size(call: Call) -> Problem | None:
    if not isinstance(call.argument(1, "repeats"), Size):
        return None
    message = (
        "a traced size is a CPU tensor, which `repeat_interleave` cannot mix with another device"
    )
    cure = "use `unsqueeze`, `expand` and `flatten`"
    return Problem(IMPLICIT_DEVICE, call.place, message, TRACE, help=cure)
