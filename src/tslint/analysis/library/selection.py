"""The result of indexing a tensor."""

from dataclasses import dataclass

from tslint.analysis.events import Place
from tslint.analysis.library import tensors
from tslint.analysis.shapes import (
    FIXED,
    ONE,
    UNSEEN,
    Dim,
    Origin,
    Shape,
    counted_by_data,
    derived,
    shape_of,
    with_tail,
)
from tslint.analysis.values import (
    Const,
    Plain,
    Size,
    Tensor,
    Value,
    integer,
    is_none,
    string,
)


@dataclass(slots=True, eq=False)
class Slice(Value):
    lower: Value | None
    upper: Value | None
    step: Value | None


def is_view(indices: list[Value]) -> bool:
    return all(isinstance(index, Slice | Const | Size | Plain) for index in indices)


def select(place: Place, tensor: Tensor, indices: list[Value]) -> Tensor:
    result = _select(place, tensor, indices)
    if len(indices) == 1 and (integer(indices[0]) is not None or type(indices[0]) is Plain):
        result.row_of = tensor
    return result


def _is_mask(index: Value) -> bool:
    return isinstance(index, Tensor) and (index.boolean or index.dtype == "bool")


def _select(place: Place, tensor: Tensor, indices: list[Value]) -> Tensor:
    if len(indices) > 1 or _is_mask(indices[0]):
        tensor.sure = True
    if not tensor.sure or string(indices[0]) is not None:
        return tensors.row_of(Tensor(tensor.shape, tensor.live, sure=False))
    bounds = [end for i in indices if isinstance(i, Slice) for end in (i.lower, i.upper) if end]
    pickers = [index for index in indices if isinstance(index, Tensor)]
    result = tensors.consume(place, [tensor, *(end for end in bounds if type(end) is not Tensor)])
    result.boolean, result.dtype, result.signed = tensor.boolean, tensor.dtype, tensor.signed
    result.floating = tensor.floating
    result.live |= any(isinstance(value, Tensor) and value.live for value in (*pickers, *bounds))
    if tensor.on_cpu_since and any(not picker.on_cpu_since and picker.live for picker in pickers):
        tensors.meet_the_model(place, [tensor])
    result.shape = _selected(tensor, indices, pickers, result.live)
    return result


def _selected(tensor: Tensor, indices: list[Value], pickers: list[Tensor], live: bool) -> Shape:
    shape, unseen = tensor.shape, Shape(Origin.OPAQUE if live else Origin.CONSTANT)
    if pickers and pickers[0] is indices[0]:
        first = pickers[0]
        if first.live and (_is_mask(first) or first.shape.at(0).follows_data):
            unseen.place_axis(0, counted_by_data())
        return unseen
    if not is_view(indices):
        return unseen
    ellipsis = [isinstance(index, Const) and index.value is ... for index in indices]
    cut = ellipsis.index(True) if any(ellipsis) else len(indices)
    front, back = indices[:cut], indices[cut + 1 :]
    dims, used = shape.dims, sum(not is_none(index) for index in back)
    if dims is not None:
        taken = sum(not is_none(index) for index in front)
        if taken + used > len(dims):
            return unseen
        end = len(dims) - used
        return shape_of([*_apply(front, dims), *dims[taken:end], *_apply(back, dims[end:])])
    if not front:
        return with_tail(shape, used, _apply(back, [shape.at(i) for i in range(-used, 0)]))
    if len(front) == 1 and not back and not isinstance(front[0], Slice) and not is_none(front[0]):
        return tensors.row_of(tensor).shape
    leading = _apply(front, [shape.at(index) for index in range(len(front))])
    ends_alike = not back and len(front) < 3
    return _partly_known(leading, shape.at(-1) if ends_alike else None, live)


def _partly_known(leading: list[Dim], last: Dim | None, live: bool) -> Shape:
    shape = Shape(Origin.OPAQUE if live else Origin.CONSTANT)
    for index, dim in enumerate(leading):
        shape.place_axis(index, dim)
    if last is not None and last.settled is not None:
        shape.place_axis(-1, last)
    return shape


def _apply(indices: list[Value], dims: list[Dim]) -> list[Dim]:
    kept, remaining = [], iter(dims)
    for index in indices:
        if is_none(index):
            kept.append(ONE)
            continue
        dim = next(remaining)
        if isinstance(index, Slice):
            kept.append(_sliced(dim, index))
    return kept


def _sliced(dim: Dim, part: Slice) -> Dim:
    lower, upper = part.lower, part.upper
    if is_none(upper):
        if is_none(lower) and is_none(part.step):
            return dim
        start = integer(lower)
        if start is not None and start < 0:
            return ONE if start == -1 else FIXED
        return derived([dim, *([] if is_none(lower) else [tensors.dim_of(lower)])])
    stop = integer(upper)
    if stop is not None:
        single = stop - (integer(lower) or 0) == 1
        return ONE if single else derived([dim]) if stop < 0 else FIXED
    if isinstance(lower, Size) and isinstance(upper, Size):
        return UNSEEN  # Often a window of constant width.
    return tensors.dim_of(upper)
