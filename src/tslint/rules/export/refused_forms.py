"""What an exporter refuses for a reason that no row of the measured tables can state."""

from tslint.analysis.events import AttributeWrite, Call, Event
from tslint.analysis.library import dtypes
from tslint.analysis.values import Size, Tensor, Value, integer, live_tensor
from tslint.catalogue.operators import REFUSED_OPERATOR
from tslint.core.targets import Capture
from tslint.rules.check import EXPORTS, ONNX, Problem, check, operators
from tslint.rules.phrases import called

_PACKING = [f"torch.nn.utils.rnn.{name}" for name in ("pack_padded_sequence", "pack_sequence")]


def _refused(
    event: Event, message: str, cure: str, captures: tuple[Capture, ...] = ONNX
) -> Problem:
    return Problem(REFUSED_OPERATOR, event.place, message, captures, help=cure, fallback=True)


@check(Call, _PACKING)
def packed_sequence(call: Call) -> Problem:
    message = f"the exporter cannot follow {called(call)}, whose sizes depend on the lengths"
    cure = (
        "run the recurrent layer on the padded batch, and mask or gather its output by the "
        "lengths; for a backward direction, reverse each row within its length first"
    )
    return _refused(call, message, cure, EXPORTS)


@check(Call, operators("resize_ resize_as_"))
def resized_in_place(call: Call) -> Problem:
    message = f"the ONNX exporter refuses {called(call)}, which changes a tensor's size in place"
    cure = (
        "make a tensor of that size with `x.new_empty(size)`, or `reshape` one whose values matter"
    )
    return _refused(call, message, cure)


@check(Call, operators("clamp clip clamp_ clip_"))
def mixed_bounds(call: Call) -> Problem | None:
    bounds = call.argument(1, "min"), call.argument(2, "max")
    kinds = dict.fromkeys(map(_kind_of_bound, bounds))
    if None in kinds or len(kinds) == 1:
        return None
    message = f"the ONNX exporter refuses {called(call)} between {' and '.join(map(str, kinds))}"
    cure = "write both bounds as floats, as in `x.clamp(0.0, 0.5)` or `x.clamp(0.0, n * 1.0)`"
    if "a tensor" in kinds:
        cure = "clamp twice: `x.clamp(min=low).clamp(max=high)`"
    return _refused(call, message, cure)


def _kind_of_bound(bound: Value | None) -> str | None:
    if isinstance(bound, Tensor):
        return "a tensor" if bound.certain else None
    if dtypes.is_float(bound):
        return "a float"
    is_int = integer(bound) is not None or (isinstance(bound, Size) and bound.form != "number")
    return "an int" if is_int else None


@check(Call, operators("one_hot"))
def uncounted_classes(call: Call) -> Problem | None:
    count = call.argument(1, "num_classes")
    if call.open_ended or not (count is None or integer(count) == -1):
        return None
    message = "the exporter cannot follow `one_hot()`, which counts classes by the largest value"
    return _refused(call, message, "pass `num_classes`", EXPORTS)


@check(Call, operators("cross_entropy"), "torch.nn.CrossEntropyLoss()")
def loss_of_selection(call: Call) -> Problem | None:
    operands = (live_tensor(call.argument(n, name)) for n, name in enumerate(("input", "target")))
    if not any(Size((each.shape.at(0),), None).follows_data for each in operands if each):
        return None
    message = "the ONNX exporter refuses a cross-entropy over the rows that a mask selects"
    cure = (
        "keep every row, and give the unwanted ones the target `ignore_index`, with `masked_fill`"
    )
    return _refused(call, message, cure)


@check(Call, "torch.sparse.mm")
def sparse_product(call: Call) -> Problem:
    message = "the ONNX exporter refuses `torch.sparse.mm()`"
    cure = "keep the matrix dense, with `to_dense()` before the export, and multiply with `@`"
    return _refused(call, message, cure)


@check(AttributeWrite)
def changed_constant(write: AttributeWrite) -> Problem | None:
    tensor = write.previous
    if not (write.in_place and isinstance(tensor, Tensor) and tensor.stays_behind):
        return None
    message = f"the ONNX exporter refuses a change in place to `{write.name}`, which is no buffer"
    cure = (
        "make a new tensor in `forward`, or keep this one with "
        "`register_buffer(..., persistent=False)`"
    )
    return _refused(write, message, cure)
