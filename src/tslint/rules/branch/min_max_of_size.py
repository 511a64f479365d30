from tslint.analysis.events import Call
from tslint.analysis.values import Size, integer, varying_size
from tslint.catalogue.branch import MIN_MAX_OF_SIZE
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.phrases import a_size, called, origin, use


@check(Call, "min", "max")
def min_max_of_size(call: Call) -> Problem | None:
    size = varying_size(*call.args)
    if size is None or _guards_against_zero(call, size):
        return None
    message = f"{called(call)} compares {a_size(size)} in Python; only the example's choice is kept"
    return Problem(MIN_MAX_OF_SIZE, call.place, message, TRACE, (origin(size), use(call)))


def _guards_against_zero(call: Call, size: Size) -> bool:
    """`max(n, 1)` and `max(n - 1, 1)` matter only for an input that no deployment sends."""
    others = [integer(operand) for operand in call.args if operand is not size]
    as_read = size.form in ("axis", "count", "shifted") and not size.follows_data
    return call.name == "max" and as_read and others in ([0], [1])
