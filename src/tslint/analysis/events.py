"""What happened while a model was interpreted. Rules read these once it has finished."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

import libcst as cst

from tslint.analysis.shapes import Shape
from tslint.analysis.source.fragment import Fragment
from tslint.analysis.values import UNKNOWN, Class, Foreign, Function, Object, Tensor, Value
from tslint.core.finding import Span
from tslint.core.settings import Settings
from tslint.core.targets import Capture

Phase = Literal["script", "init", "global", "forward"]


@dataclass(slots=True, eq=False)
class Activation:
    """One run of a function body. A later call with like arguments only adds a caller."""

    settings: Settings
    name: str
    fragment: Fragment
    phase: Phase
    """An export `script`, a model's `init`, a module-level value, or the exported `forward`."""
    exporter: Capture
    """Whose rules hold here: "script" inside a scripted helper of a traced model."""
    function: Function | None = None
    node: cst.FunctionDef | cst.Lambda | None = None
    owner: Class | None = None
    callers: list[Place] = field(default_factory=list)
    exported: bool = False
    """Whether a script hands this very function to an exporter."""
    values: dict[cst.CSTNode, Value] = field(default_factory=dict)
    """What each expression last gave. Kept only where TorchScript compiles the function."""


@dataclass(slots=True, eq=False)
class Place:
    activation: Activation
    statement: cst.CSTNode | None
    node: cst.CSTNode
    conditional: bool = False
    """Reached only under a condition that the source does not decide."""
    dormant: bool = False
    """Never runs in eval mode, but TorchScript compiles it."""

    @property
    def span(self) -> Span:
        return self.activation.fragment.span(self.node)

    def code(self, node: cst.CSTNode | None = None) -> str:
        return self.activation.fragment.code(node or self.node)

    def at(self, node: cst.CSTNode) -> Place:
        return Place(self.activation, self.statement, node, self.conditional, self.dormant)


@dataclass(slots=True, eq=False)
class Event:
    place: Place


@dataclass(slots=True, eq=False)
class Call(Event):
    """A call to something outside the project.

    `name` is a builtin (`int`), a resolved name (`math.ceil`), `torch.sum` for every spelling of
    a torch operator (`x.sum()`, `F.`, `torch.fft.`, ...) with the tensor as first argument,
    `torch.nn.LSTM()` for a call to a layer, or `.save` for a method of any other object.
    """

    name: str
    args: list[Value]
    keywords: dict[str, Value]
    receiver: Value | None = None
    open_ended: bool = False
    """Whether `*` or `**` passed arguments that are not known."""
    result: Value = UNKNOWN
    used_at: Place | None = None
    """Where the result met the model: a frozen number in an operator, a CPU tensor in a mix."""
    clashes: bool = False
    """Whether its CPU tensor meets the model's in an operator, and is not just returned."""
    converted: bool = False
    """Whether the result went to `int`, `float` or their like, which no exporter follows."""
    moved: bool = False
    """Whether the tensor that it made is moved to a device somewhere."""
    steers: bool = False
    """Whether the result decides a branch."""
    unpacked: bool = False
    """Whether the result was unpacked into a fixed number of names."""

    def argument(self, position: int | None, *keywords: str) -> Value | None:
        if position is not None and position < len(self.args):
            return self.args[position]
        return next((self.keywords[name] for name in keywords if name in self.keywords), None)

    def arguments(self) -> Iterator[Value]:
        yield from self.args
        yield from self.keywords.values()

    @property
    def layer(self) -> Foreign | None:
        """The torch layer that is called."""
        receiver = self.receiver
        return receiver if self.name.endswith("()") and isinstance(receiver, Foreign) else None

    @property
    def short_name(self) -> str:
        return self.name.removesuffix("()").rpartition(".")[2]


@dataclass(slots=True, eq=False)
class Enter(Event):
    """A function of the project starts. `place` is the call, or the `def` of an entry point."""

    callee: Activation
    parameters: dict[str, Value]


@dataclass(slots=True, eq=False)
class Compile(Event):
    """TorchScript compiles the expression at `place`."""

    def value_of(self, node: cst.CSTNode) -> Value:
        return self.place.activation.values.get(node, UNKNOWN)


@dataclass(slots=True, eq=False)
class Branch(Event):
    """Python asks whether a value is true."""

    value: Value
    loops: bool = False
    refills: str | None = None
    """The attribute that the test reads and the branch then writes."""


@dataclass(slots=True, eq=False)
class Iterate(Event):
    tensor: Tensor


@dataclass(slots=True, eq=False)
class Operation(Event):
    """Arithmetic with a size that updates it in place, repeats a sequence or floors below 0."""

    operator: type[cst.CSTNode]
    left: Value
    right: Value
    in_place: bool = False
    used_at: Place | None = None
    """Where another name for the updated size is read."""


@dataclass(slots=True, eq=False)
class Arithmetic(Event):
    """A sign such as `+` or `>>` between tensors. Most are recorded only if the dtype is known."""

    sign: str
    dtype: str | None
    left: Value
    right: Value
    result: Tensor


@dataclass(slots=True, eq=False)
class Lookup(Event):
    """A Python sequence is indexed or sliced by a size or a tensor."""

    index: Value


@dataclass(slots=True, eq=False)
class PythonIndex(Event):
    """A list, a range or a NumPy array picks from a tensor, to read or to write."""

    tensor: Tensor


@dataclass(slots=True, eq=False)
class Cut(Event):
    """A constant tensor is cut to a size, as in `self.table[:, :n]`."""

    tensor: Tensor
    axis: int
    upper: Value


@dataclass(slots=True, eq=False)
class SliceWrite(Event):
    selected: Shape
    value: Tensor


@dataclass(slots=True, eq=False)
class MaskedWrite(Event):
    """`tensor[mask] = number`."""

    tensor: Tensor


@dataclass(slots=True, eq=False)
class DataAccess(Event):
    """`tensor.data`, read or assigned."""

    tensor: Tensor
    assigned: Value | None = None
    then: str | None = None
    """The attribute that is read from it in turn."""


@dataclass(slots=True, eq=False)
class AttributeWrite(Event):
    owner: Object
    name: str
    value: Value
    in_place: bool = False
    stale: bool = False
    """Whether this call had already read what the previous one left."""
    guarded: bool = False
    """Whether a test of the same attribute decides it, as in a cache."""
    to_buffer: bool = False
    accumulates: bool = False
    """Whether it is made in place, and keeps some of what the tensor held."""
    reads: list[Place] = field(default_factory=list)
    previous: Value | None = None


@dataclass(slots=True, eq=False)
class Output(Event):
    """What an entry point returns, at the `return` that built it."""

    value: Value
