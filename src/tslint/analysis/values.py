"""What the analysis knows about the value of an expression."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from tslint.analysis.shapes import Dim, Origin, Shape, Varies

if TYPE_CHECKING:
    import libcst as cst

    from tslint.analysis.events import Call, Operation, Place
    from tslint.analysis.flow.state import Frame
    from tslint.analysis.source.fragment import Fragment
    from tslint.analysis.source.outline import ClassOutline, FunctionOutline
    from tslint.analysis.source.project import Module


class Value:
    __slots__ = ()


@dataclass(slots=True, eq=False)
class Plain(Value):
    """A Python value that the exported graph holds as a constant, such as a setting."""

    frozen_by: Call | None = None
    counts: Dim | None = None
    """For the variable of a loop over `range(n)`, the axis that `n` measures."""
    is_array: bool = False
    """Whether it is certainly a NumPy array with axes."""


@dataclass(slots=True, eq=False)
class Const(Value):
    value: object


UNKNOWN = Value()
PLAIN = Plain()
FLOAT = Plain()
"""A plain value that is a quotient, or was computed from a float."""
NONE, TRUE, FALSE = Const(None), Const(True), Const(False)


@dataclass(slots=True, eq=False)
class Size(Value):
    """A number or truth value computed from sizes. Under the tracer it is a tensor."""

    dims: tuple[Dim, ...]
    read: Place | None
    form: Literal["axis", "count", "shifted", "number", "fraction", "test", "match"] = "number"
    """An `axis` or a `count` of elements is as read, and `shifted` is an axis less one.

    A `match` is `==` against a plain value.
    """
    updated_by: Operation | None = None
    negated: bool = False
    """Whether it is `-n`, or a multiple of that, give or take 1."""

    @property
    def likelihood(self) -> Varies:
        return max([dim.varies for dim in self.dims], default=Varies.NO)

    @property
    def varies(self) -> bool:
        # Comparing a doubtful axis with one number is how code tests for channels.
        return self.likelihood >= (Varies.YES if self.form == "match" else Varies.LIKELY)

    @property
    def is_as_read(self) -> bool:
        """Whether it has no arithmetic on it, and so is whole and not negative."""
        return self.form in ("axis", "count")

    @property
    def follows_data(self) -> bool:
        return any(root.follows_data for dim in self.dims for root in dim.roots)


@dataclass(slots=True, eq=False)
class Sizes(Value):
    """`x.shape[start:stop]`, while its length is not known."""

    shape: Shape
    read: Place
    start: int = 0
    stop: int | None = None


@dataclass(slots=True, eq=False)
class Tensor(Value):
    shape: Shape
    live: bool = True
    """Whether it depends on the model's inputs."""
    sure: bool = True
    """False for an argument or an opaque result, until it is used as only a tensor can be."""
    on_cpu_since: tuple[Call, ...] = ()
    """The calls that left it on the CPU, wherever the model runs."""
    boolean: bool = False
    polymorphic: bool = False
    """The code itself treats it as possibly something else."""
    registered: bool = False
    recast: bool = False
    """A constant that was only moved or given another dtype."""
    built_on_cpu: bool = False
    """Made on the CPU before `forward`, or only from such tensors."""
    row_of: Tensor | None = None
    """For `x[0]`: `x`, which later code may show to be a tensor and no list."""
    dtype: str | None = None
    """As torch names it, where that is certain. `boolean` is only what a mask looks like."""
    signed: bool = False
    """Whether the source shows a way for it to hold negative numbers."""
    floating: bool = False
    """Whether it certainly holds floats, even if `dtype` does not say which."""
    stored: bool = False
    """Whether it is, or was computed from, a tensor that was made before `forward`."""
    joins_parts: bool = False
    """Whether it is what `torch.complex` or `torch.polar` gave."""
    stands_for_many: bool = False
    """Any element of a container, so two reads of it may be different tensors."""
    is_input: bool = False
    """An argument of the entry point itself, which no operator has made."""

    @property
    def stays_behind(self) -> bool:
        """Whether it is left on the CPU when the module moves."""
        return self.built_on_cpu and not self.registered

    @property
    def certain(self) -> bool:
        return self.sure and not self.polymorphic


def opaque_tensor(*, sure: bool = False) -> Tensor:
    return Tensor(Shape(Origin.OPAQUE), sure=sure)


def constant_tensor() -> Tensor:
    return Tensor(Shape(Origin.CONSTANT), live=False)


@dataclass(slots=True, eq=False)
class Device(Value):
    kind: Literal["captured", "cuda", "cpu", "chosen"]
    """`captured` is read from a tensor; `chosen` is picked by a setting or by what is available."""
    read: Place | None = None


@dataclass(slots=True, eq=False)
class Seq(Value):
    """A tuple, list or iterator. Unless `exact`, `items` are only what it may hold."""

    items: list[Value]
    exact: bool = True
    kind: Literal["tuple", "list", "size"] = "tuple"
    branch: object = None
    """The branch that made it: only a change within the same one is certain."""
    split_by: Call | None = None
    is_range: bool = False


@dataclass(slots=True, eq=False)
class Table(Value):
    """A dict. `other` is what it may hold under keys that are not known."""

    entries: dict[object, Value]
    other: Value | None = None
    branch: object = None
    optional: frozenset[object] = frozenset()
    """The keys that only one side of an undecided branch adds."""


@dataclass(slots=True, eq=False)
class Maybe(Value):
    """`value` or None."""

    value: Value


@dataclass(slots=True, eq=False)
class OneOf(Value):
    """One of several layers, objects or functions."""

    options: tuple[Value, ...]


@dataclass(slots=True, eq=False)
class External(Value):
    """A name from outside the project, such as `torch.nn.Linear` or `len`."""

    name: str


@dataclass(slots=True, eq=False)
class Namespace(Value):
    module: Module


@dataclass(slots=True, eq=False)
class Function(Value):
    name: str
    module: Module
    outline: FunctionOutline | None = None
    decorators: frozenset[str] = frozenset()
    owner: Class | None = None
    local: tuple[Fragment, cst.FunctionDef | cst.Lambda, Frame] | None = None
    """For a nested function or a lambda: its syntax, and the frame that it closes over."""


@dataclass(slots=True, eq=False)
class Class(Value):
    outline: ClassOutline
    module: Module
    lineage: list[Class] = field(default_factory=list)
    """The project's own classes in method resolution order, this one first."""
    heirs: list[Class] = field(default_factory=list)
    """The classes met so far that have this one further up their lineage."""
    external_bases: tuple[str, ...] = ()
    is_module: bool = False
    members: dict[str, Value] = field(default_factory=dict)


@dataclass(slots=True, eq=False)
class Object(Value):
    attributes: dict[str, Value] = field(default_factory=dict, kw_only=True)
    children: Seq | None = field(default=None, kw_only=True)
    """The layers of an `nn.Sequential`, `ModuleList` or `ModuleDict`."""
    branch: object = field(default=None, kw_only=True)
    training: bool | None = field(default=True, kw_only=True)
    """The mode that a script left it in; None where that is not known."""
    registered: bool = field(default=False, kw_only=True)
    called: bool = field(default=False, kw_only=True)
    scripted: bool = field(default=False, kw_only=True)
    dtype: str | None = field(default=None, kw_only=True)
    """What `double()` or its like made of its weights."""


@dataclass(slots=True, eq=False)
class Instance(Object):
    cls: Class
    base: Foreign | None = None
    """The torch layer that it extends, with the arguments given to `super().__init__`."""


@dataclass(slots=True, eq=False)
class Foreign(Object):
    """What an external call returned: a torch layer, a logger, a traced module."""

    name: str
    args: list[Value]
    keywords: dict[str, Value]
    open_ended: bool = field(default=False, kw_only=True)
    """Whether `*` or `**` gave a layer arguments that are not known."""

    def argument(self, position: int, keyword: str) -> Value | None:
        return self.args[position] if position < len(self.args) else self.keywords.get(keyword)


@dataclass(slots=True, eq=False)
class Partial(Value):
    """A bound method or a `functools.partial`."""

    callee: Value
    args: list[Value]
    keywords: dict[str, Value]


@dataclass(slots=True, eq=False)
class Method(Value):
    """A method of something that the project did not define."""

    receiver: Value
    name: str


@dataclass(slots=True, eq=False)
class Super(Value):
    instance: Instance
    after: Class


def present(value: Value) -> Value:
    """The value where it is not None."""
    return value.value if type(value) is Maybe else value


def leaves(value: Value | None, depth: int = 4) -> Iterator[Value]:
    """The value itself, or everything that a container of values holds."""
    if type(value) is Seq or type(value) is Table or type(value) is Maybe:
        for item in contents(value) if depth else ():
            yield from leaves(item, depth - 1)
    elif value is not None:
        yield value


def contents(value: Seq | Table | Maybe) -> list[Value]:
    if isinstance(value, Table):
        return [*value.entries.values(), *([value.other] if value.other else [])]
    return value.items if isinstance(value, Seq) else [value.value]


def any_size(sizes: Sizes) -> Size:
    """Stands for whichever element of a shape is most likely to vary."""
    shape, start, stop = sizes.shape, sizes.start, sizes.stop
    dims = shape.dims
    if dims is not None:
        return Size(tuple(dims[start:stop]), sizes.read)
    ends = (start, -1) if stop is None and start > 0 else (start,)
    return Size(tuple(shape.at(index) for index in ends), sizes.read)


def sizes_in(value: Value | None) -> Iterator[Size]:
    for leaf in leaves(value):
        if type(leaf) is Size:
            yield leaf
        elif type(leaf) is Sizes:
            yield any_size(leaf)


def varying_size(*values: Value | None) -> Size | None:
    """The first size in these values, or in their elements, that changes with the input."""
    return next((size for value in values for size in sizes_in(value) if size.varies), None)


def live_tensor(*values: Value | None) -> Tensor | None:
    """The first thing in these values that is certainly a tensor computed from the input."""
    found = (leaf for value in values for leaf in leaves(value) if isinstance(leaf, Tensor))
    return next((tensor for tensor in found if tensor.live and tensor.certain), None)


def stored_tensor(*values: Value | None) -> Tensor | None:
    """The first of these that is certainly a tensor computed from weights and buffers alone."""
    tensors = (value for value in values if isinstance(value, Tensor) and not value.live)
    return next((tensor for tensor in tensors if tensor.stored and tensor.certain), None)


def integer(value: Value | None) -> int | None:
    return value.value if type(value) is Const and type(value.value) is int else None


def string(value: Value | None) -> str | None:
    return value.value if type(value) is Const and type(value.value) is str else None


def is_none(value: Value | None) -> bool:
    """Whether an argument is left out or is None."""
    return value is None or (type(value) is Const and value.value is None)


def truth(value: Value | None) -> bool | None:
    """What `bool(value)` always gives, or None where that depends."""
    if type(value) is Const:
        return bool(value.value)
    if type(value) is Seq:
        return bool(value.items) if value.exact and value.kind != "list" else None
    return True if isinstance(value, Function | Class | Partial) else None
