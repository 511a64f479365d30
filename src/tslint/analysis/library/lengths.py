"""The lengths of a tensor's axes, and a model's limits on them, where the source has them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tslint.analysis.events import Call, Cut, Event, Place
from tslint.analysis.library import vocabulary
from tslint.analysis.library.reshaping import flat
from tslint.analysis.shapes import ONE, Dim
from tslint.analysis.values import Const, Seq, Size, Tensor, Value, integer, is_none

Lengths = list[int | None]

_KEEP_THE_SHAPE = vocabulary.LIKE_FACTORIES | frozenset(
    """Buffer Parameter bool clone contiguous cpu cuda detach double float half int long
    requires_grad to tril triu type type_as""".split()
)
_RESHAPES = frozenset(("view", "reshape", "expand"))
_ADD_AXES = _RESHAPES | {"unsqueeze", "expand_as", "repeat"}


@dataclass(frozen=True)
class Limit:
    """An axis whose size picks that many rows of a table."""

    dim: Dim
    most: int
    place: Place
    leaves_guard: bool
    """A slice does, and an index does not."""


class Makers:
    """Finds the call that made a tensor."""

    def __init__(self, events: Sequence[Event]) -> None:
        calls = (event for event in events if type(event) is Call)
        # One run of a function stands for all like calls, whose numbers may differ.
        own = (call for call in calls if len(call.place.activation.callers) <= 1)
        self._calls = {call.result: call for call in own if type(call.result) is Tensor}

    def is_single(self, tensor: Tensor) -> bool:
        return tensor in self._calls and not tensor.stands_for_many

    def is_one(self, tensor: Value, axis: int) -> bool:
        if (lengths := self.lengths(tensor)) is not None:
            return lengths[axis:][:1] == [1]
        return isinstance(tensor, Tensor) and tensor.shape.at(axis) is ONE

    def lengths(self, tensor: Value | None) -> Lengths | None:
        call = self._calls.get(tensor) if isinstance(tensor, Tensor) else None
        if call is None or call.open_ended:
            return None
        name, first = call.short_name.removesuffix("_"), call.argument(0, "data", "size")
        if name in _KEEP_THE_SHAPE:
            return self.lengths(first) if first is not tensor else None
        if name in ("tensor", "as_tensor"):
            return _nested(first)
        if name == "arange":
            return [integer(_end_of_range(call))]
        if name == "randint":
            return _listed([call.keywords.get("size") or call.args[-1]])
        if name in vocabulary.SIZED_FACTORIES and first:
            return _listed([first] if name == "full" else call.args or [first])
        if name in _RESHAPES:
            return self._reshaped(name, self.lengths(first), _listed(call.args[1:]))
        before, axis = self.lengths(first), integer(call.argument(1, "dim"))
        if name == "unsqueeze" and before is not None and axis is not None:
            axis %= len(before) + 1
            return [*before[:axis], 1, *before[axis:]]
        return None

    @staticmethod
    def _reshaped(name: str, before: Lengths | None, asked: Lengths | None) -> Lengths | None:
        """A -1 is known where it takes all of a single axis."""
        if asked is None:
            return None
        is_all = name == "expand" or all(length in (1, -1) for length in asked)
        rest = before[0] if before and len(before) == 1 and is_all else None
        return [rest if length == -1 else length for length in asked]

    def limits(self, events: Sequence[Event]) -> Iterator[Limit]:
        for event in events:
            if event.place.conditional or event.place.dormant:
                continue
            if type(event) is Cut and (dim := _axis(event.upper)):
                lengths = self.lengths(event.tensor) or []
                if -len(lengths) <= event.axis < len(lengths) and (most := lengths[event.axis]):
                    yield Limit(dim, most, event.place, leaves_guard=True)
            elif type(event) is Call and event.layer and event.name == "torch.nn.Embedding()":
                most = integer(event.layer.argument(0, "num_embeddings"))
                if most and (dim := self._counted(event.argument(0, "input"))):
                    yield Limit(dim, most, event.place, leaves_guard=False)

    def _counted(self, positions: Value | None) -> Dim | None:
        """The axis that these positions number, from 0."""
        call = self._calls.get(positions) if isinstance(positions, Tensor) else None
        if call is None or call.argument(0) is positions:
            return None
        if call.short_name == "arange":
            return _axis(_end_of_range(call))
        keeps_values = call.short_name in (_KEEP_THE_SHAPE | _ADD_AXES) - vocabulary.LIKE_FACTORIES
        return self._counted(call.argument(0)) if keeps_values else None


def _nested(data: Value | None) -> Lengths | None:
    """The lengths of a literal such as `[[1, 2, 3]]`."""
    if isinstance(data, Const):
        return []
    if not (isinstance(data, Seq) and data.exact and data.items):
        return None
    return None if (inner := _nested(data.items[0])) is None else [len(data.items), *inner]


def _end_of_range(call: Call) -> Value | None:
    """Of an `arange` that counts from 0 in ones."""
    if len(call.args) == 1 and "end" not in call.keywords:
        return call.args[0] if "step" not in call.keywords else None
    start, step = call.argument(0, "start") or Const(0), call.argument(2, "step")
    is_plain = integer(start) == 0 and (is_none(step) or integer(step) == 1)
    return call.argument(1, "end") if is_plain else None


def _axis(value: Value | None) -> Dim | None:
    is_axis = isinstance(value, Size) and value.form == "axis" and len(value.dims) == 1
    return value.dims[0] if is_axis and isinstance(value, Size) else None


def _listed(values: list[Value]) -> Lengths | None:
    """None where one of them may stand for several."""
    if len(values) == 1 and not isinstance(values[0], Const):
        if not getattr(values[0], "exact", False):
            return None
        values = flat(values)
    return list(map(integer, values))
