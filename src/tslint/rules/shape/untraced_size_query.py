from collections.abc import Iterator

from tslint.analysis.events import Call
from tslint.analysis.library.type_tests import class_names
from tslint.analysis.values import Size, integer, live_tensor, varying_size
from tslint.catalogue.shape import STRIDES, UNTRACED_SIZE_QUERY
from tslint.core.targets import CAPTURES
from tslint.rules.check import GRAPHS, ONNX, TRACE, Problem, check, operators
from tslint.rules.phrases import a_size, origin, use


@check(Call, ".numel")
def element_count_of_shape(call: Call) -> Problem | None:
    size = varying_size(call.receiver)
    if size is None:
        return None
    message = f"`torch.Size.numel()` multiplies outside the graph, and freezes {a_size(size)}"
    return Problem(UNTRACED_SIZE_QUERY, call.place, message, CAPTURES, (origin(size), use(call)))


@check(Call, operators("stride"))
def stride(call: Call) -> Iterator[Problem]:
    tensor, axis = live_tensor(call.argument(0)), integer(call.argument(1, "dim"))
    if tensor is None or axis == -1:
        return
    dims = tensor.shape.dims
    if dims and axis is not None and not Size(tuple(dims[axis:][1:]), None).varies:
        return
    message = "`.stride()` is not recorded, so strides are frozen at the example's"
    yield Problem(UNTRACED_SIZE_QUERY, call.place, message, TRACE, (use(call),))
    if tensor.is_input:  # It works out any other tensor's strides from its sizes.
        message = "the ONNX exporter has no operator for the strides of an input"
        yield Problem(
            UNTRACED_SIZE_QUERY, call.place, message, ONNX, outermost_only=True, subject=STRIDES
        )


@check(Call, "isinstance")
def type_of_size(call: Call) -> Problem | None:
    size, classes = call.argument(0), class_names(call.argument(1))
    if not isinstance(size, Size) or size.form == "fraction" or not size.varies:
        return None
    if "int" not in classes or classes & {"Tensor", "SymInt"}:
        return None
    message = f"{a_size(size)} is an `int` in eager mode, but not while it is exported"
    cure = "test for the other case, such as `isinstance(n, (list, tuple))`"
    return Problem(UNTRACED_SIZE_QUERY, call.place, message, GRAPHS, (origin(size),), cure)
