from tslint.analysis.events import Call
from tslint.analysis.library.dispatch import GENERATORS
from tslint.catalogue.state import PYTHON_RANDOMNESS
from tslint.core.targets import CAPTURES
from tslint.rules.check import Problem, check
from tslint.rules.phrases import use

_CLOCKS = [f"time.{name}" for name in ("time", "time_ns", "perf_counter", "monotonic")]
_NOT_DRAWS = ("seed", "getstate", "setstate", "get_state", "set_state")


@check(Call, "random.*", "numpy.*", _CLOCKS)
def python_randomness(call: Call) -> Problem | None:
    if call.name in _CLOCKS:
        draws = call.used_at is not None  # A clock is mostly read to time something.
    else:
        draws = "random." in call.name and call.short_name not in _NOT_DRAWS
        draws &= call.name not in GENERATORS
    if not draws:
        return None
    message = f"`{call.name}()` runs once, at export, and its result is kept for every call"
    return Problem(PYTHON_RANDOMNESS, call.place, message, CAPTURES, (use(call),))
