from tslint.analysis.events import Call
from tslint.analysis.library.layers import RECURRENT
from tslint.analysis.values import is_none
from tslint.catalogue.device import DEFAULT_RECURRENT_STATE
from tslint.rules.check import TRACE, Problem, check


@check(Call, (f"torch.nn.{name}()" for name in RECURRENT))
def default_recurrent_state(call: Call) -> Problem | None:
    if call.open_ended or not is_none(call.argument(1, "hx")):
        return None
    message = f"with no initial state, `nn.{call.short_name}` makes one on the traced device"
    return Problem(DEFAULT_RECURRENT_STATE, call.place, message, TRACE)
