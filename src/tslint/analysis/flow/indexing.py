"""Reads and writes through `[...]`."""

from collections.abc import Hashable

import libcst as cst

from tslint.analysis.events import Cut, Lookup, MaskedWrite, PythonIndex, SliceWrite
from tslint.analysis.flow import attributes, expressions, iteration
from tslint.analysis.flow.state import Frame
from tslint.analysis.joining import join, join_all
from tslint.analysis.library import selection
from tslint.analysis.library.selection import Slice
from tslint.analysis.values import (
    PLAIN,
    UNKNOWN,
    Const,
    External,
    Object,
    OneOf,
    Plain,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    contents,
    integer,
    is_none,
    string,
)


def _indices(frame: Frame, node: cst.Subscript) -> list[Value]:
    indices: list[Value] = []
    for element in node.slice:
        part = element.slice
        if isinstance(part, cst.Slice):
            ends = (part.lower, part.upper, part.step)
            values = [expressions.operand(frame, end) if end else None for end in ends]
            indices.append(Slice(*values))
        elif isinstance(part, cst.Index):
            indices.append(expressions.operand(frame, part.value))
    return indices


def evaluate_subscript(frame: Frame, node: cst.Subscript) -> Value:
    return _read(frame, node, expressions.operand(frame, node.value), _indices(frame, node))


def _read(frame: Frame, node: cst.Subscript, container: Value, indices: list[Value]) -> Value:
    index = indices[0]
    if isinstance(container, Tensor):
        if frame.in_forward and not container.live:
            _record_cuts(frame, node, container, indices)
        _record_python_index(frame, node, container, indices)
        return selection.select(frame.place(node), container, indices)
    if isinstance(container, Sizes):
        return _of_sizes(container, index)
    if isinstance(container, Table):
        known = isinstance(index, Const) and isinstance(index.value, Hashable)
        if known and index.value in container.entries:  # type: ignore[attr-defined]
            return container.entries[index.value]  # type: ignore[attr-defined]
        held = (container.other or PLAIN) if known else join_all(contents(container), PLAIN)
        return iteration.one_of_many(held)
    if isinstance(container, OneOf):
        return join_all(_read(frame, node, option, indices) for option in container.options)
    if isinstance(container, Object):
        if string(index) in container.attributes:
            return container.attributes[string(index) or ""]
        if container.children is None:
            return PLAIN
        if isinstance(index, Plain) and index.counts:
            index.counts.fix()  # There is one layer for each position.
        container = container.children
    if isinstance(container, Seq):
        ends = (index.lower, index.upper) if isinstance(index, Slice) else (index,)
        for end in ends:
            if isinstance(end, Size | Tensor) and frame.in_forward:
                frame.record(Lookup(frame.place(node), end))
        return _of_sequence(frame, node, container, index)
    if isinstance(container, Plain | External):
        return container
    return PLAIN if isinstance(container, Const) else UNKNOWN


def _record_cuts(frame: Frame, node: cst.Subscript, table: Tensor, indices: list[Value]) -> None:
    axis, axes = 0, [index for index in indices if not is_none(index)]
    for position, index in enumerate(axes):
        if isinstance(index, Const) and index.value is ...:
            axis = position - len(axes)
        elif isinstance(index, Slice) and isinstance(index.upper, Size):
            is_from_start = is_none(index.lower) or integer(index.lower) == 0
            if is_from_start and is_none(index.step):
                frame.record(Cut(frame.place(node), table, axis, index.upper))
        axis += 1


def _record_python_index(
    frame: Frame, node: cst.Subscript, tensor: Tensor, indices: list[Value]
) -> None:
    if not frame.in_forward:
        return
    match indices, node.slice[0]:
        case [Seq(kind="tuple") as parts], cst.SubscriptElement(comma=cst.MaybeSentinel.DEFAULT):
            picks = parts.is_range or (parts.exact and any(map(_is_sequence, parts.items)))
        case [Seq(items=items)], _:
            # Alone, a list of slices or tensors is read as a tuple.
            picks = bool(items) and all(map(_is_number, items))
        case _:
            picks = any(map(_is_sequence, indices))
    if picks:
        frame.record(PythonIndex(frame.place(node), tensor))


def _is_number(value: Value) -> bool:
    is_counter = isinstance(value, Plain) and value.counts is not None
    return is_counter or (isinstance(value, Const) and isinstance(value.value, int))


def _is_sequence(value: Value) -> bool:
    return isinstance(value, Seq) or (isinstance(value, Plain) and value.is_array)


def _bounds(part: Slice) -> slice | None:
    ends = (part.lower, part.upper, part.step)
    if all(is_none(end) or integer(end) is not None for end in ends) and integer(part.step) != 0:
        return slice(*map(integer, ends))
    return None


def _of_sequence(frame: Frame, node: cst.Subscript, sequence: Seq, index: Value) -> Value:
    if isinstance(index, Slice):
        bounds = _bounds(index) if sequence.exact else None
        items = sequence.items[bounds] if bounds else None
        kept = list(sequence.items) if items is None else items
        return Seq(kept, items is not None, sequence.kind, frame.run.branch)
    position = integer(index)
    if sequence.exact and position is not None and -len(sequence.items) <= position:
        return sequence.items[position] if position < len(sequence.items) else PLAIN
    return iteration.any_element(iteration.elements(frame, node, sequence))


def _of_sizes(sizes: Sizes, index: Value) -> Value:
    shape, read = sizes.shape, sizes.read
    dims = shape.dims
    if dims is not None:
        dims = dims[sizes.start : sizes.stop]
    if not isinstance(index, Slice):
        position = integer(index)
        if position is None:
            return Size((shape.any_axis(),), read, "axis")
        offset = sizes.start if position >= 0 else sizes.stop or 0
        return Size((shape.at(position + offset),), read, "axis")
    bounds = _bounds(index)
    if bounds is None:
        return Seq([Size((shape.any_axis(),), read, "axis")], exact=False, kind="size")
    if dims is None:
        start, stop = bounds.start or 0, bounds.stop
        start += sizes.start if start >= 0 else sizes.stop or 0
        stop = (
            sizes.stop if stop is None else stop + (sizes.start if stop >= 0 else sizes.stop or 0)
        )
        if start >= 0 and (stop is None or stop < 0):
            return Sizes(shape, read, start, stop)
        dims = [shape.at(position) for position in range(start, stop or 0)[:8]]
        dims = dims[:: bounds.step]
    else:
        dims = dims[bounds]
    return Seq([Size((dim,), read, "axis") for dim in dims], kind="size")


def put(table: Table, key: Value, value: Value, *, certain: bool = True) -> None:
    if isinstance(key, Const) and isinstance(key.value, Hashable):
        if not certain and key.value not in table.entries:
            table.optional |= {key.value}
        before = table.entries.get(key.value, value)
        table.entries[key.value] = value if certain else join(before, value)
    else:
        table.other = value if table.other is None else join(table.other, value)


def write(frame: Frame, node: cst.Subscript, value: Value, *, augmented: bool = False) -> None:
    container, indices = expressions.operand(frame, node.value), _indices(frame, node)
    is_scattered = any(type(index) is Tensor and index.live for index in indices)
    attributes.note_mutation(frame, node.value, value, accumulates=augmented or is_scattered)
    if isinstance(container, Tensor):
        place = frame.place(node)
        selected = selection.select(place, container, indices)
        _record_python_index(frame, node, container, indices)
        if isinstance(value, Tensor):
            container.live |= value.live
            if not augmented and frame.in_forward and selection.is_view(indices):
                frame.record(SliceWrite(place, selected.shape, value))
        elif isinstance(value, Const) and not augmented and frame.in_forward:
            match indices:
                case [Tensor(dtype="bool", live=True)]:
                    frame.record(MaskedWrite(place, container))
    elif isinstance(container, Table):
        put(container, indices[0], value, certain=container.branch is frame.run.branch)
    elif isinstance(container, Object) and container.children is not None:
        attributes.adopt(container, string(indices[0]), value)
    elif isinstance(container, Seq):
        _replace(frame, container, indices[0], value)


def delete(frame: Frame, node: cst.Subscript, table: Table) -> None:
    """An entry that may be gone is still one that the table may hold, under a key not known."""
    key = _indices(frame, node)[0]
    known = isinstance(key, Const) and isinstance(key.value, Hashable)
    if isinstance(key, Const) and known and key.value in table.entries:
        value = table.entries.pop(key.value)
        if table.branch is not frame.run.branch:
            put(table, UNKNOWN, value)


def _replace(frame: Frame, sequence: Seq, index: Value, value: Value) -> None:
    position, items = integer(index), sequence.items
    if sequence.exact and position is not None and -len(items) <= position < len(items):
        certain = sequence.branch is frame.run.branch
        items[position] = value if certain else join(items[position], value)
    elif isinstance(index, Slice):
        items += value.items if isinstance(value, Seq) else [PLAIN]
        sequence.exact = False
    else:
        items[:] = [join(item, value) for item in items] or [value]
