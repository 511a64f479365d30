"""Before torch 2.15, the ONNX exporter gives the output of an LSTM or GRU the example's length."""

from collections import Counter

import libcst as cst

from tslint.analysis.events import Call, Place
from tslint.analysis.library.layers import time_axis
from tslint.analysis.library.reshaping import flat
from tslint.analysis.shapes import Dim, Recurrent
from tslint.analysis.source.fragment import walk
from tslint.analysis.values import Size, Tensor, sizes_in, varying_size
from tslint.catalogue.operators import MISTRANSLATED_OPERATOR
from tslint.rules.check import ONNX, Note, Problem, check, operators
from tslint.rules.phrases import quote

_MENDED_IN = (2, 15)


def _frozen(layer_at: Place, length: Dim, *notes: Note) -> Problem | None:
    settings = layer_at.activation.settings
    if (settings.exporting_torch or ()) >= _MENDED_IN or settings.fixed_shapes:
        return None
    if not Size((length,), None).varies:
        return None
    message = f"before torch 2.15, ONNX fixes the length of the sequence from {quote(layer_at)}"
    cure = "export with torch 2.15 or later, and set `torch-version` to it; or set `onnx-legacy`"
    return Problem(MISTRANSLATED_OPERATOR, layer_at, message, ONNX, notes, cure, fallback=True)


@check(Call, "torch.nn.LSTM()", "torch.nn.GRU()")
def returned_sequence(call: Call) -> Problem | None:
    sequence, axis = call.argument(0, "input"), time_axis(call.layer) if call.layer else None
    if not isinstance(sequence, Tensor) or axis is None or _keeps_only_the_state(call.place):
        return None
    length = sequence.shape.at(axis)
    if isinstance(length, Recurrent):
        return _frozen(length.layer_at, length, (call.place, "the next layer takes that length"))
    if not sequence.live or not (sequence.certain or sequence.is_input):
        return None  # It may be a packed sequence.
    # With the batch first, the wrong length does no harm until something reads it.
    return None if axis else _frozen(call.place, length)


def _keeps_only_the_state(place: Place) -> bool:
    for node in walk(place.statement) if place.statement else ():
        match node:
            case cst.Subscript(value=whole, slice=[index]) if whole is place.node:
                return place.code(index) != "0"
            case cst.Assign(
                targets=[cst.AssignTarget(cst.Tuple([cst.Element(cst.Name(name)), _]))], value=whole
            ) if whole is place.node:
                names = walk(place.activation.node or node)
                uses = Counter(each.value for each in names if isinstance(each, cst.Name))
                return name == "_" or uses[name] == 1
    return False


@check(Call, operators("view reshape expand repeat arange zeros ones new_zeros new_ones"))
def length_as_size(call: Call) -> Problem | None:
    axes = [dim for value in call.args for size in sizes_in(value) for dim in size.dims]
    tensor, sizes = call.argument(0), flat(call.args[1:])
    is_view = call.short_name in ("view", "reshape")
    if is_view and isinstance(tensor, Tensor) and len(sizes) == 3 and varying_size(sizes[1]):
        axes.append(tensor.shape.at(1))  # A view that changes nothing keeps the wrong length.
    length = next((axis for axis in axes if isinstance(axis, Recurrent)), None)
    if length is None:
        return None
    return _frozen(length.layer_at, length, (call.place, "that length is used here"))
