"""Python's builtins, and the parts of its standard library that model code uses."""

from collections.abc import Callable

from tslint.analysis.events import Branch, Call
from tslint.analysis.flow import attributes, calls, iteration, names, operators
from tslint.analysis.flow.state import Arguments, Frame
from tslint.analysis.joining import join, join_all
from tslint.analysis.library import type_tests
from tslint.analysis.library.vocabulary import NUMPY_OF_NUMBERS
from tslint.analysis.values import (
    FLOAT,
    NONE,
    PLAIN,
    TRUE,
    UNKNOWN,
    Class,
    Const,
    Instance,
    Object,
    Partial,
    Plain,
    Seq,
    Size,
    Sizes,
    Super,
    Table,
    Tensor,
    Value,
    integer,
    leaves,
    present,
    sizes_in,
    string,
    truth,
)

Builtin = Callable[[Frame, Call], Value]
_ARRAYS = ("numpy.array", "numpy.asarray")


def freeze(frame: Frame, call: Call) -> Value:
    """A conversion whose result the graph no longer follows."""
    if call.name in ("int", "float"):
        operators.mark_inputs(frame, *call.args)
    held = [leaf for value in call.arguments() for leaf in leaves(value)]
    is_array = call.name in ("numpy.arange", "numpy.argsort") or (
        call.name in _ARRAYS and isinstance(call.argument(0), Seq)
    )
    if any(isinstance(leaf, Size | Sizes | Tensor) for leaf in held):
        return Plain(call, is_array=is_array)
    result = operators.plain_from(*held)
    if is_array and result is PLAIN:
        return Plain(is_array=True)
    if call.name == "float" and result is PLAIN:
        return FLOAT
    if isinstance(result, Plain) and result.frozen_by:
        # `arange` follows a size, but not one that has been in an array.
        is_element = call.name == "numpy.arange" and result.frozen_by.name in _ARRAYS
        is_number = call.name in ("int", "float") or call.name in NUMPY_OF_NUMBERS
        result.frozen_by.converted |= is_element or is_number
    return result


def _items(frame: Frame, call: Call, position: int = 0) -> Seq:
    node = call.place.node
    written = getattr(node, "args", ())
    place = written[position].value if position < len(written) else node
    return iteration.elements(frame, place, call.argument(position) or Seq([]))


def _len(frame: Frame, call: Call) -> Value:
    value = call.argument(0)
    if isinstance(value, Seq) and value.exact and value.kind != "list":
        return Const(len(value.items))
    return Plain(call) if isinstance(value, Tensor) else PLAIN


def _range(frame: Frame, call: Call) -> Value:
    stop = call.args[0] if len(call.args) == 1 else None
    axis = stop.dims[0] if isinstance(stop, Size) and stop.form == "axis" else None
    return Seq([Plain(counts=axis)], exact=False, is_range=True)


def _int(frame: Frame, call: Call) -> Value:
    return call.args[0] if integer(call.argument(0)) is not None else freeze(frame, call)


def _bool(frame: Frame, call: Call) -> Value:
    value = call.argument(0)
    if isinstance(value, Size | Tensor) and frame.in_forward:
        frame.record(Branch(call.place, value))
    return PLAIN if truth(value) is None else Const(truth(value))


def _any(frame: Frame, call: Call) -> Value:
    for item in _items(frame, call).items:
        if isinstance(item, Size | Tensor) and frame.in_forward:
            frame.record(Branch(call.place, item))
    return PLAIN


def _extreme(frame: Frame, call: Call) -> Value:
    if len(call.args) == 1:
        call.args = list(_items(frame, call).items)
        call.open_ended = True
    tensors = [value for value in call.args if isinstance(value, Tensor) and value.sure]
    return join_all(tensors) if tensors else freeze(frame, call)


def _accumulate(frame: Frame, call: Call, position: int = 0) -> Value:
    """`sum`, `math.prod` and `reduce`, which keep sizes and tensors in the graph."""
    items = _items(frame, call, position).items
    sizes = [size for item in items for size in sizes_in(item)]
    tensors = [item for item in items if isinstance(item, Tensor)]
    if tensors:
        return join_all(tensors)
    return operators.size_from(*sizes) if sizes else operators.plain_from(*items)


def _arithmetic(frame: Frame, call: Call) -> Value:
    first = call.argument(0) or PLAIN
    if isinstance(first, Size):
        return operators.size_from(first, form="fraction" if first.form == "fraction" else "number")
    return first if isinstance(first, Tensor) else operators.plain_from(*call.args)


def _copy_of(kind: str) -> Builtin:
    def convert(frame: Frame, call: Call) -> Value:
        value = call.argument(0)
        if isinstance(value, Sizes) and kind != "reversed":
            return value
        source = _items(frame, call)
        items = source.items[::-1] if kind == "reversed" else list(source.items)
        copy = Seq(items, source.exact and kind != "sorted", "list", frame.run.branch)
        copy.kind = "tuple" if kind == "tuple" else "list"
        copy.split_by = source.split_by
        return copy

    return convert


def _zip(frame: Frame, call: Call) -> Value:
    if any(isinstance(value, Object) for value in call.args):
        for value in call.args:
            if isinstance(value, Tensor) and value.sure:
                value.shape.at(0).fix()  # One row for each layer.
    columns = [_items(frame, call, position) for position in range(len(call.args))]
    exact = [column for column in columns if column.exact and column.items]
    if call.open_ended:
        return Seq([Seq([iteration.any_element(column) for column in columns], False)], False)
    if not exact:
        return Seq([Seq([iteration.any_element(column) for column in columns])], exact=False)
    rows: list[Value] = [
        Seq([c.items[index] if c in exact else iteration.any_element(c) for c in columns])
        for index in range(min(len(column.items) for column in exact))
    ]
    return Seq(rows)


def _product(frame: Frame, call: Call) -> Value:
    columns = [_items(frame, call, position) for position in range(len(call.args))]
    row = Seq([iteration.any_element(column) for column in columns], not call.open_ended)
    return Seq([row], exact=False)


def _enumerate(frame: Frame, call: Call) -> Value:
    source = _items(frame, call)
    counted = source.exact and len(call.args) == 1 and not call.keywords
    pairs: list[Value] = [
        Seq([Const(index) if counted else PLAIN, item]) for index, item in enumerate(source.items)
    ]
    return Seq(pairs or [Seq([PLAIN, PLAIN])], source.exact and bool(pairs))


def _map(frame: Frame, call: Call) -> Value:
    if len(call.args) != 2:
        return UNKNOWN
    each, exact = iteration.rounds(frame, _items(frame, call, 1))
    node = call.place.node
    return Seq([calls.call(frame, node, call.args[0], Arguments([item])) for item in each], exact)


def _dict(frame: Frame, call: Call) -> Value:
    table, source = Table({}, branch=frame.run.branch), call.argument(0)
    if isinstance(source, Table):
        table.entries, table.other = dict(source.entries), source.other
    elif source is not None:
        pairs = _items(frame, call)
        for pair in pairs.items:
            key, value = (
                pair.items if isinstance(pair, Seq) and len(pair.items) == 2 else [PLAIN] * 2
            )
            if pairs.exact and isinstance(key, Const):
                table.entries[key.value] = value
            else:
                table.other = join(table.other or value, value)
    table.entries.update(call.keywords.items())
    table.other = table.other or (PLAIN if call.open_ended else None)
    return table


def _getattr(frame: Frame, call: Call) -> Value:
    owner, name = call.argument(0) or UNKNOWN, string(call.argument(1))
    if name is not None:
        found = attributes.read(frame, call.place.node, owner, name)
        return PLAIN if isinstance(owner, Tensor) and len(call.args) > 2 else found
    return attributes.unseen_layer(owner) if isinstance(owner, Object) else PLAIN


def _setattr(frame: Frame, call: Call) -> Value:
    if len(call.args) == 3:
        attributes.write(frame, call.place.node, call.args[0], string(call.args[1]), call.args[2])
    return NONE


def _hasattr(frame: Frame, call: Call) -> Value:
    owner, name = call.argument(0), string(call.argument(1))
    frame.run.mode_queries += 1
    if isinstance(owner, Instance) and name:
        frame.run.attribute_log.append((owner, name))
        return TRUE if names.class_member(frame.run, owner.cls.lineage, name) else PLAIN
    return TRUE if (getattr(owner, "name", ""), name) in _ALWAYS_PRESENT else PLAIN


_ALWAYS_PRESENT = frozenset((("torch", "compiler"), ("torch.jit", "is_tracing")))


def _super(frame: Frame, call: Call) -> Value:
    function = frame.activation.function
    after = call.argument(0) or (function and function.owner)
    instance = call.argument(1) or next(iter(frame.variables.values()), None)
    if isinstance(after, Class) and isinstance(instance, Instance):
        return Super(instance, after)
    return UNKNOWN


def _type(frame: Frame, call: Call) -> Value:
    value = call.argument(0)
    if isinstance(value, Tensor):
        value.polymorphic |= not value.sure
    return value.cls if isinstance(value, Instance) else PLAIN


def _partial(frame: Frame, call: Call) -> Value:
    return Partial(call.args[0], call.args[1:], call.keywords) if call.args else UNKNOWN


def _deepcopy(frame: Frame, call: Call) -> Value:
    value = call.argument(0) or UNKNOWN
    return _copy_of(value.kind)(frame, call) if isinstance(value, Seq) else value


BUILTINS: dict[str, Builtin] = {
    "len": _len,
    "int": _int,
    "bool": _bool,
    "any": _any,
    "all": _any,
    "min": _extreme,
    "max": _extreme,
    "sum": _accumulate,
    "math.prod": _accumulate,
    "functools.reduce": lambda frame, call: _accumulate(frame, call, 1),
    "abs": _arithmetic,
    "pow": _arithmetic,
    "zip": _zip,
    "enumerate": _enumerate,
    "map": _map,
    "itertools.product": _product,
    "itertools.repeat": lambda _, call: Seq(call.args[:1], exact=False),
    "range": _range,
    "collections.deque": lambda frame, call: Seq(list(_items(frame, call).items), False, "list"),
    "divmod": lambda frame, call: Seq([freeze(frame, call)] * 2),
    "next": lambda frame, call: iteration.any_element(_items(frame, call)),
    "dict": _dict,
    "collections.OrderedDict": _dict,
    "getattr": _getattr,
    "setattr": _setattr,
    "hasattr": _hasattr,
    "isinstance": type_tests.isinstance_result,
    "torch.jit.isinstance": type_tests.isinstance_result,
    "torch.is_tensor": type_tests.is_tensor_result,
    "super": _super,
    "type": _type,
    "functools.partial": _partial,
    "copy.deepcopy": _deepcopy,
    "copy.copy": _deepcopy,
    "typing.cast": lambda _, call: present(call.argument(1) or UNKNOWN),
    "torch.jit.annotate": lambda _, call: call.argument(1) or UNKNOWN,
    "torch.Size": _copy_of("tuple"),
    **{name: _copy_of(name) for name in ("list", "tuple", "reversed", "sorted", "iter")},
    **dict.fromkeys(("float", "round", "complex", "operator.index"), freeze),
    **dict.fromkeys(("str", "repr", "format", "id", "callable", "slice", "set"), lambda *_: PLAIN),
}
