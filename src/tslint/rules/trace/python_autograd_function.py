from tslint.analysis.events import Call
from tslint.analysis.values import Class, truth
from tslint.catalogue.trace import PYTHON_AUTOGRAD_FUNCTION
from tslint.rules.check import JIT, Problem, check


@check(Call, "torch.autograd.Function.apply")
def python_autograd_function(call: Call) -> Problem | None:
    name = call.receiver.outline.name if isinstance(call.receiver, Class) else "this"
    message = f"`{name}` is a Python `autograd.Function`, so the model cannot be saved"
    return Problem(PYTHON_AUTOGRAD_FUNCTION, call.place, message, JIT)


@check(Call, "torch.utils.checkpoint.checkpoint")
def reentrant_checkpoint(call: Call) -> Problem | None:
    asked = call.keywords.get("use_reentrant")
    # Under a flag, checkpointing is a training option that an export leaves off.
    if call.place.conditional or call.open_ended or (asked is not None and not truth(asked)):
        return None
    message = "a reentrant `checkpoint` is a Python `autograd.Function`, which cannot be saved"
    cure = (
        "call the function itself under `torch.jit.is_tracing()`, or pass "
        "`use_reentrant=False`, which gives weights a gradient even where no input needs one"
    )
    return Problem(PYTHON_AUTOGRAD_FUNCTION, call.place, message, JIT, help=cure)
