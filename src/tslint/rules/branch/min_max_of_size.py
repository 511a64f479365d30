from tslint.analysis.events import Call
from tslint.analysis.values import Size, Value, integer, varying_size
from tslint.catalogue.branch import MIN_MAX_OF_SIZE
from tslint.core.settings import Settings
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.wording import a_size, called, origin, use


@check(Call, "min", "max")
def min_max_of_size(call: Call, settings: Settings) -> Problem | None:
    size = varying_size(*call.args)
    if size is None or _never_flips(size, call.args):
        return None
    message = f"{called(call)} compares {a_size(size)} in Python; only the example's choice is kept"
    return Problem(MIN_MAX_OF_SIZE, call.place, message, TRACE, (origin(size), use(call)))


def _never_flips(size: Size, operands: list[Value]) -> bool:
    """`max(n, 1)` guards against an empty input, which no deployment sends."""
    others = [integer(operand) for operand in operands if operand is not size]
    as_read = size.form in ("axis", "count") and not size.follows_data
    return as_read and (others == [0] or (others == [1] and operands[0] is size))
