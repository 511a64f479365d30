from tslint.analysis.events import Call
from tslint.analysis.values import Size, Tensor
from tslint.catalogue.trace import UNTRACEABLE_CALL
from tslint.rules.check import JIT, TRACE, Problem, check, operators

_UNPOOLING = [
    name
    for rank in (1, 2, 3)
    for name in (f"torch.max_unpool{rank}d", f"torch.nn.MaxUnpool{rank}d()")
]


@check(Call, operators("cond"))
def conditional(call: Call) -> Problem | None:
    message = "`torch.cond` cannot be traced or scripted"
    return Problem(
        UNTRACEABLE_CALL,
        call.place,
        message,
        JIT,
        help=("choose with `torch.where`, where a NaN in either side reaches the gradients"),
    )


@check(Call, _UNPOOLING)
def unpooling(call: Call) -> Problem | None:
    cure = (
        "with `x` shaped as the result, write `torch.zeros_like(x).flatten(2).scatter(2, "
        "indices.flatten(2), values.flatten(2)).view_as(x)`"
    )
    return Problem(UNTRACEABLE_CALL, call.place, "max-unpooling cannot be traced", TRACE, help=cure)


@check(Call, operators("_check"))
def symbolic_check(call: Call) -> Problem | None:
    if not isinstance(call.argument(0), Size | Tensor):
        return None
    message = "`torch._check` refuses a traced comparison"
    cure = "use `torch._assert`, or skip the check under `torch.jit.is_tracing()`"
    return Problem(UNTRACEABLE_CALL, call.place, message, TRACE, help=cure, even_in_checks=True)


@check(Call, ".register_backward_hook", ".register_full_backward_hook", phases=("init",))
def backward_hook(call: Call) -> Problem | None:
    message = "a module with a backward hook cannot be traced"
    cure = "register the hook only for training"
    return Problem(UNTRACEABLE_CALL, call.place, message, TRACE, help=cure)
