"""What iterating over a value gives."""

import libcst as cst

from tslint.analysis.events import Iterate
from tslint.analysis.flow.state import Frame
from tslint.analysis.joining import join_all
from tslint.analysis.library import tensors
from tslint.analysis.values import (
    PLAIN,
    UNKNOWN,
    Const,
    Object,
    OneOf,
    Plain,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    any_size,
    leaves,
    present,
)

_LONGEST_UNROLLED = 6
_DEEPEST_UNROLLED = 2


def elements(frame: Frame, node: cst.CSTNode, value: Value) -> Seq:
    value = present(value)
    if isinstance(value, Seq):
        if value.kind == "size" and not value.exact:
            items = [any_size(item) if isinstance(item, Sizes) else item for item in value.items]
            return Seq(items, exact=False)
        return value
    if isinstance(value, Sizes):
        dims = value.shape.dims
        if dims is None:
            return Seq([any_size(value)], exact=False)
        return Seq([Size((dim,), value.read, "axis") for dim in dims[value.start : value.stop]])
    if isinstance(value, Tensor):
        if frame.in_forward:
            frame.record(Iterate(frame.place(node), value))
        return Seq([tensors.row_of(value)], exact=False)
    if isinstance(value, Table):
        keys: list[Value] = [Const(key) for key in value.entries]
        return Seq([*keys, PLAIN], exact=False) if value.other else Seq(keys)
    if isinstance(value, Object):
        return value.children or Seq([PLAIN], exact=False)
    if isinstance(value, OneOf):
        options = (elements(frame, node, option) for option in value.options)
        return Seq([item for option in options for item in option.items], exact=False)
    return Seq([value if isinstance(value, Plain) else _unseen(value)], exact=False)


def _unseen(value: Value) -> Value:
    return PLAIN if isinstance(value, Const) else UNKNOWN


def any_element(sequence: Seq) -> Value:
    return one_of_many(join_all(sequence.items, PLAIN))


def one_of_many(element: Value) -> Value:
    for leaf in leaves(element):
        if type(leaf) is Tensor:
            leaf.stands_for_many = True
    return element


def rounds(frame: Frame, sequence: Seq) -> tuple[list[Value], bool]:
    """The values to run a loop's body with, and whether they are exactly its rounds."""
    count = len(sequence.items)
    short = count <= _LONGEST_UNROLLED and frame.run.unrolled < _DEEPEST_UNROLLED
    if sequence.exact and (count or sequence.kind != "list") and (short or count == 1):
        return list(sequence.items), True
    return [any_element(sequence)], False
