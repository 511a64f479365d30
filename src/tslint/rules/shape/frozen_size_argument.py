from tslint.analysis.events import Arithmetic, Call, Place
from tslint.analysis.library import dtypes, vocabulary
from tslint.analysis.shapes import Varies
from tslint.analysis.values import Seq, Size, Sizes, Value, varying_size
from tslint.catalogue.shape import FROZEN_SIZE_ARGUMENT
from tslint.core.targets import Capture
from tslint.rules.check import GRAPHS, JIT, ONNX, Problem, check, operators
from tslint.rules.phrases import a_size, called, origin
from tslint.rules.replaceable import replaceable

_NOT_EXPORT: tuple[Capture, ...] = ("trace", "onnx")
_POOLS = [name for name in vocabulary.POOLS if name.startswith(("avg", "max_pool"))]
_POOL_LAYERS = [f"torch.nn.{kind}Pool{rank}d()" for kind in ("Avg", "Max") for rank in (1, 2, 3)]
_TRANSPOSED_LAYERS = [f"torch.nn.ConvTranspose{rank}d()" for rank in (1, 2, 3)]


def _frozen(
    call: Call, value: Value | None, what: str, targets: tuple[Capture, ...], cure: str | None
) -> Problem | None:
    size = varying_size(value)
    if size is None:
        return None
    message = f"{called(call)} records {what} as a constant, but it is {a_size(size)}"
    return Problem(FROZEN_SIZE_ARGUMENT, call.place, message, targets, (origin(size),), cure)


def _scalar(value: Value | None) -> Size | None:
    return value if isinstance(value, Size) else None


@check(Call, operators(_POOLS), _POOL_LAYERS)
def scalar_kernel(call: Call) -> Problem | None:
    layer = call.layer
    kernel = layer.argument(0, "kernel_size") if layer else call.argument(1, "kernel_size")
    cure = "pass the kernel as a tuple of sizes, or pool a whole axis with `mean` or `amax`"
    problem = _frozen(call, _scalar(kernel), "a scalar kernel size", GRAPHS, cure)
    return replaceable(problem, call.short_name, "kernel_size")


@check(Call, operators("adaptive_avg_pool1d adaptive_max_pool1d"))
def pooled_length(call: Call) -> Problem | None:
    cure = "use the 2d form of the same pooling, with the output size `(x.shape[-2], n)`"
    length = _scalar(call.argument(1, "output_size"))
    problem = _frozen(call, length, "its output size", GRAPHS, cure)
    return replaceable(problem, call.short_name, "output_size")


@check(Call, operators("roll"))
def scalar_shift(call: Call) -> Problem | None:
    cure = "pass tuples: `torch.roll(x, (shift,), (dim,))`"
    shifts = call.argument(1, "shifts")
    scalar = _frozen(call, _scalar(shifts), "a scalar shift", _NOT_EXPORT, cure)
    return replaceable(scalar, "roll", "shifts")


@check(Call, operators("repeat_interleave"))
def repeats(call: Call) -> Problem | None:
    size = varying_size(_scalar(call.argument(1, "repeats")))
    if size is None or not size.is_as_read:  # A quotient of two sizes is often a constant.
        return None
    message = f"in ONNX, {called(call)} needs a constant or a tensor, but is given {a_size(size)}"
    problem = Problem(FROZEN_SIZE_ARGUMENT, call.place, message, ONNX, (origin(size),))
    return replaceable(problem, "repeat_interleave", "repeats")


@check(Arithmetic)
def remainder_of_integers(event: Arithmetic) -> Problem | None:
    is_whole = event.sign == "%" and dtypes.of(event.left) in dtypes.INTEGERS
    size = varying_size(_scalar(event.right)) if is_whole else None
    if size is None:
        return None
    message = f"in ONNX, `%` of integers needs a constant or a tensor, but is given {a_size(size)}"
    problem = Problem(FROZEN_SIZE_ARGUMENT, event.place, message, ONNX, (origin(size),))
    return replaceable(problem, "%", "other")


@check(Arithmetic)
def power_sign(event: Arithmetic) -> Problem | None:
    return _exponent(event.place, event.right) if event.sign == "**" else None


@check(Call, operators("pow"))
def power(call: Call) -> Problem | None:
    return _exponent(call.place, call.argument(1, "exponent"))


def _exponent(place: Place, exponent: Value | None) -> Problem | None:
    size = varying_size(_scalar(exponent))
    if size is None:
        return None
    message = f"in ONNX, an exponent must be a constant or a tensor, but this is {a_size(size)}"
    cure = "make a tensor of the exponent: `x ** torch.tensor(n)`"
    return Problem(FROZEN_SIZE_ARGUMENT, place, message, ONNX, (origin(size),), cure)


@check(Call, operators(vocabulary.CONVOLUTIONS))
def convolution_setting(call: Call) -> Problem | None:
    in_helper = "move the convolution into a `torch.jit.script_if_tracing` helper"
    count = call.argument(6, "groups")
    # A doubtful axis that counts groups is the channels of a depthwise convolution.
    certain = isinstance(count, Size) and count.likelihood is Varies.YES
    groups = _frozen(call, count, "`groups`", _NOT_EXPORT, in_helper) if certain else None
    cure = (
        "pad first, with `F.pad`; a transposed convolution's `padding` crops, so slice its result"
    )
    padding = _frozen(call, call.argument(4, "padding"), "`padding`", _NOT_EXPORT, cure)
    return replaceable(groups or padding, call.short_name, "groups" if groups else "padding")


@check(Call, _TRANSPOSED_LAYERS)
def transposed_output_size(call: Call) -> Problem | None:
    cure = "give the layer an `output_padding`, and crop its result by slicing"
    return _frozen(call, call.argument(1, "output_size"), "`output_size`", _NOT_EXPORT, cure)


@check(Call, operators("new"))
def legacy_new(call: Call) -> Problem | None:
    sizes = [v for v in call.args[1:] if isinstance(v, Size | Sizes) or _is_shape(v)]
    return _frozen(call, Seq(sizes), "its shape", JIT, "write `x.new_empty(...)`")


def _is_shape(value: Value) -> bool:
    return isinstance(value, Seq) and value.kind == "size"
