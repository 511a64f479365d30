from fractions import Fraction

import libcst as cst

from tslint.analysis.events import Call
from tslint.analysis.shapes import Varies
from tslint.analysis.values import Size, Tensor, live_tensor, varying_size
from tslint.catalogue.shape import SCALE_FACTOR_FROM_SIZE, SIZE_TO_PYTHON
from tslint.core.targets import Capture
from tslint.rules.check import GRAPHS, JIT, TRACE, Problem, check, operators
from tslint.rules.phrases import a_size, called, origin, quote, use

_HARMED: dict[str, tuple[Capture, ...]] = {
    "math.ceil": ("trace", "export"),
    "math.floor": ("trace", "export"),
    "math.trunc": ("trace", "export"),
    "math.pow": TRACE,
    "torch.item": TRACE,
    "torch.sym_int": JIT,
    "torch.sym_float": JIT,
}
_CURES = {
    "math.ceil": ("for whole numbers and a positive `k`, round `n / k` up as `(n + k - 1) // k`"),
    "math.floor": "for whole numbers, round `n / k` down as `n // k`",
    "math.sqrt": "keep the size symbolic: `n ** 0.5`",
    "float": ("drop the `float()` where a division follows; elsewhere `n * 1.0` keeps it a float"),
}


@check(Call, "int", "float", "operator.index", "math.*", operators("item sym_int sym_float"))
def size_to_python(call: Call) -> Problem | None:
    size = varying_size(*call.args)
    if size is None or call.name == "math.prod" or _scales_by_width(call, size):
        return None
    targets = GRAPHS if call.converted else _HARMED.get(call.name, GRAPHS)
    message = f"{called(call)} freezes {a_size(size)}"
    notes = (origin(size), use(call))
    return Problem(SIZE_TO_PYTHON, call.place, message, targets, notes, _cure(call))


def _scales_by_width(call: Call, size: Size) -> bool:
    """The root of a last axis that nothing else explains is the scale of an attention."""
    if call.name != "math.sqrt" or size.form != "axis" or size.likelihood is Varies.YES:
        return False
    axis = size.dims[0]
    return axis.shape is not None and axis.shape.at(-1) is axis


def _cure(call: Call) -> str | None:
    if call.name == "float" and _is_a_scale_factor(call):  # The tracer refuses a size there.
        return SCALE_FACTOR_FROM_SIZE.help_for(("trace",))
    match call.place.node:
        case cst.Call(args=[cst.Arg(value=argument)]) if call.name == "int":
            return _integer_form(call, argument)
    return _CURES.get(call.name)


def _is_a_scale_factor(call: Call) -> bool:
    taker = call.used_at.node if call.used_at else None
    given = taker.args if isinstance(taker, cst.Call) else ()
    return any(each.keyword and each.keyword.value == "scale_factor" for each in given)


def _integer_form(call: Call, argument: cst.BaseExpression) -> str | None:
    code = call.place.code
    match argument:
        case cst.BinaryOperation(left, cst.Divide(), right):
            is_sure = _is_as_read(call, left) and isinstance(right, cst.Integer)
            lead = "" if is_sure else "if both are whole and not negative, "
            return f"{lead}keep the size symbolic: `{code(left)} // {code(right)}`"
        case cst.BinaryOperation(left, cst.Multiply(), cst.Float(value=number)):
            ratio = Fraction(number.replace("_", ""))
            times = f" * {ratio.numerator}" if ratio.numerator != 1 else ""
            over = f" // {ratio.denominator}" if ratio.denominator != 1 else ""
            lead = "" if _is_as_read(call, left) else "if it is whole and not negative, "
            cure = f"{lead}keep the size symbolic: `{code(left)}{times}{over}`"
            is_exact = Fraction(float(ratio)) == ratio
            return cure if is_exact else f"{cure}, which is 1 more where the float rounded down"
        case cst.BinaryOperation(operator=cst.Power()):
            return (
                "pass the side along with the tensor, or use a `torch.jit.script_if_tracing` helper"
            )
    size = call.args[0]
    if isinstance(size, Size) and size.form == "axis":
        return "drop the `int()`: operators take the size as it is"
    return "if all its terms are whole and it is never negative, use `//` and drop the `int()`"


def _is_as_read(call: Call, node: cst.BaseExpression) -> bool:
    evaluated = call.place.activation.values.get(node)
    return isinstance(evaluated, Size) and evaluated.is_as_read


@check(Call, "len")
def length_of_tensor(call: Call) -> Problem | None:
    tensor, axis = call.argument(0), 0
    if not isinstance(tensor, Tensor):
        return None
    while tensor.row_of and tensor.row_of.certain and tensor.shape.rank is None:
        tensor, axis = tensor.row_of, axis + 1
    length = Size((tensor.shape.at(axis),), call.place, "axis")
    if not live_tensor(tensor) or not length.varies:
        return None
    targets: tuple[Capture, ...] = ("trace", "export") if length.follows_data else GRAPHS
    message = f"{quote(call.place)} freezes the length of a tensor"
    cure = f"read the size as `x.shape[{axis}]`, which stays in the graph"
    return Problem(SIZE_TO_PYTHON, call.place, message, targets, (origin(length), use(call)), cure)


@check(Call, operators("scaled_dot_product_attention"))
def attention_scale(call: Call) -> Problem | None:
    size = varying_size(call.keywords.get("scale"))
    if size is None:
        return None
    message = f"`scale=` takes a Python float, and so freezes {a_size(size)}"
    cure = "multiply the query by the scale, and pass `scale=1.0`"
    return Problem(SIZE_TO_PYTHON, call.place, message, GRAPHS, (origin(size),), cure)
