"""Binds a value to the target of an assignment or a loop."""

import libcst as cst

from tslint.analysis.flow import attributes, expressions, indexing, iteration
from tslint.analysis.flow.state import Frame
from tslint.analysis.library import tensors
from tslint.analysis.values import Instance, Seq, Size, Sizes, Tensor, Value, present


def assign(frame: Frame, target: cst.CSTNode, value: Value) -> None:
    if type(target) is cst.Name:
        frame.variables[target.value] = value
    elif type(target) is cst.Attribute:
        owner = expressions.operand(frame, target.value)
        attributes.write(frame, target, owner, target.attr.value, value)
    elif type(target) is cst.Subscript:
        indexing.write(frame, target, present(value))
    elif isinstance(target, cst.Tuple | cst.List):
        starred = [type(element) is cst.StarredElement for element in target.elements]
        star = starred.index(True) if any(starred) else None
        parts = _unpack(frame, target, present(value), len(starred), star)
        for element, part in zip(target.elements, parts, strict=True):
            assign(frame, element.value, part)


def _unpack(
    frame: Frame, target: cst.CSTNode, value: Value, count: int, star: int | None
) -> list[Value]:
    if isinstance(value, Sizes):
        return _unpack_sizes(value, count, star)
    if isinstance(value, Tensor) and star is None:
        if value.sure:
            value.shape.at(0).fix()
        return [tensors.row_of(value) for _ in range(count)]
    if isinstance(value, Instance) and len(value.cls.outline.fields) == count:
        value = Seq([value.attributes.get(name, value) for name in value.cls.outline.fields])
    sequence = iteration.elements(frame, target, value)
    items = sequence.items
    if sequence.split_by and star is None:
        sequence.split_by.unpacked = True
    if sequence.exact and star is None and len(items) == count:
        return list(items)
    if sequence.exact and star is not None and len(items) >= count - 1:
        end = len(items) - (count - star - 1)
        return [*items[:star], Seq(items[star:end], kind="list"), *items[end:]]
    each = iteration.any_element(sequence)
    rest = Seq([each], exact=False, kind="list")
    return [rest if index == star else each for index in range(count)]


def _unpack_sizes(sizes: Sizes, count: int, star: int | None) -> list[Value]:
    shape, start, stop = sizes.shape, sizes.start, sizes.stop or 0
    if star is None:
        shape = shape.with_rank(start + count - stop)
    parts: list[Value] = []
    for index in range(count):
        if index == star:
            parts.append(Sizes(shape, sizes.read, start + index, stop + index + 1 - count or None))
        else:
            from_back = star is not None and index > star
            axis = shape.at(stop + index - count if from_back else start + index)
            parts.append(Size((axis,), sizes.read, "axis"))
    return parts
