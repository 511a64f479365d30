from tslint.analysis.events import Branch, Call, Iterate
from tslint.analysis.values import Size, live_tensor, varying_size
from tslint.catalogue.branch import LOOP_OVER_SIZE
from tslint.core.targets import CAPTURES
from tslint.rules.check import GRAPHS, Problem, SizeFromValues, check
from tslint.rules.phrases import a_size, origin, quote

_FROZEN = "so the number of rounds is frozen"


@check(Call, "range")
def range_of_size(call: Call) -> Problem | None:
    if size := varying_size(*call.args):
        message = f"{quote(call.place)} follows {a_size(size)}, {_FROZEN}"
        return Problem(LOOP_OVER_SIZE, call.place, message, GRAPHS, (origin(size),))
    if live_tensor(*call.args):
        message = f"{quote(call.place)} follows a tensor's value, {_FROZEN}"
        return Problem(LOOP_OVER_SIZE, call.place, message, CAPTURES, (SizeFromValues(None),))
    return None


@check(Branch)
def while_size(branch: Branch) -> Problem | None:
    size = varying_size(branch.value) if branch.loops else None
    if size is None:
        return None
    message = f"{quote(branch.place)} follows {a_size(size)}, {_FROZEN}"
    return Problem(LOOP_OVER_SIZE, branch.place, message, GRAPHS, (origin(size),))


@check(Iterate)
def rows_of_tensor(loop: Iterate) -> Problem | None:
    rows = Size((loop.tensor.shape.at(0),), None) if live_tensor(loop.tensor) else None
    if rows is None or not rows.varies:
        return None
    message = f"this iterates over the first axis of {quote(loop.place)}, {_FROZEN}"
    return Problem(LOOP_OVER_SIZE, loop.place, message, GRAPHS, (origin(rows),))
