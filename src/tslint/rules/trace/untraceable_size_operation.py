import libcst as cst

from tslint.analysis.events import Call, Operation
from tslint.analysis.library.placement import LEGACY_CONSTRUCTORS
from tslint.analysis.values import Size, Value
from tslint.catalogue.trace import UNTRACEABLE_SIZE_OPERATION
from tslint.core.targets import CAPTURES, Capture
from tslint.rules.check import GRAPHS, JIT, TRACE, Problem, check, operators
from tslint.rules.phrases import a_size, called, origin, quote

_HARMED: dict[str, tuple[Capture, ...]] = {"round": CAPTURES, "divmod": GRAPHS}
_POOLS = [f"adaptive_{kind}_pool{rank}d" for kind in ("avg", "max") for rank in (2, 3)]


def _refused(
    call: Call, values: list[Value | None], targets: tuple[Capture, ...]
) -> Problem | None:
    size = next((value for value in values if isinstance(value, Size)), None)
    if size is None or (size.read and size.read.activation.phase != "forward"):
        return None
    # The tracer makes a tensor of every size; the other exporters only mind one that varies.
    targets = targets if size.varies else TRACE
    message = f"{called(call)} takes an `int`, but {a_size(size)} is not one during export"
    return Problem(UNTRACEABLE_SIZE_OPERATION, call.place, message, targets, (origin(size),))


@check(Call, "round", "divmod", operators("sym_min sym_max"))
def python_function(call: Call) -> Problem | None:
    return _refused(call, [*call.args], _HARMED.get(call.name, (*JIT, "export")))


@check(Call, operators(_POOLS))
def scalar_output_size(call: Call) -> Problem | None:
    return _refused(call, [call.argument(1, "output_size")], ("trace", "onnx"))


@check(Call, operators("unfold"))
def scalar_kernel(call: Call) -> Problem | None:
    return None if call.receiver else _refused(call, [call.argument(1, "kernel_size")], GRAPHS)


@check(Call, LEGACY_CONSTRUCTORS)
def legacy_constructor(call: Call) -> Problem | None:
    return _refused(call, [*call.args], JIT) if len(call.args) == 1 else None


@check(Operation)
def true_division_in_place(update: Operation) -> Problem | None:
    size = update.left
    if update.operator is not cst.Divide or not isinstance(size, Size) or size.form == "fraction":
        return None
    message = (
        f"{quote(update.place)} stores a fraction in a traced size, which is an integer tensor"
    )
    cure = "make a new value: `n = n / k`"
    return Problem(UNTRACEABLE_SIZE_OPERATION, update.place, message, TRACE, (origin(size),), cure)
