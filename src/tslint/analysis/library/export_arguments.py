"""What the arguments of an export call say, as they stand at the call. None is for unknown."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import libcst as cst

from tslint.analysis.events import Call, Enter, Event
from tslint.analysis.library.lengths import Limit, Makers
from tslint.analysis.shapes import Dim
from tslint.analysis.source.fragment import named_parameters
from tslint.analysis.values import (
    External,
    Foreign,
    Seq,
    Table,
    Tensor,
    Value,
    integer,
    is_none,
    string,
)
from tslint.core.targets import Capture

_HOMES = ("torch.export.", "torch.export.dynamic_shapes.")
_DIMS = {f"{home}Dim{end}": end[1:] for home in _HOMES for end in ("", ".AUTO", ".DYNAMIC")}


@dataclass(frozen=True)
class DynamicAxis:
    index: int
    is_named: bool
    """A `Dim("name")` must hold over its whole range. A hint takes what the model allows."""
    is_bounded: bool
    max: int | None
    is_blanket: bool
    """`Dim.AUTO` on every axis of the tensor, which asks only for those that can vary."""
    has_size_one: bool
    limit: Limit | None


@dataclass(frozen=True)
class ExampleInput:
    value: Value
    parameter: str | None
    label: str | None
    """The variable or key that the call takes it from."""
    by_keyword: bool
    axes: tuple[DynamicAxis, ...]
    tensors: tuple[Tensor, ...]
    """Those in it that are each one object at run time."""


@dataclass(slots=True, eq=False)
class ExportCall(Event):
    capture: Capture
    dynamo: Value | None
    parameters: tuple[str, ...] | None
    examples: tuple[ExampleInput, ...] | None
    """In the order of the call."""
    input_names: tuple[str, ...] | None
    output_names: tuple[str, ...] | None
    axes_keys: tuple[str, ...]


def read_export_call(call: Call, capture: Capture, events: list[Event], start: int) -> ExportCall:
    """`events[start:]` is the run of the model that this call exports."""
    entry = next((event for event in events[start:] if isinstance(event, Enter)), None)
    parameters = _parameters(entry) if entry else None
    axes = call.keywords.get("dynamic_axes")
    keys = axes.entries if isinstance(axes, Table) else {}
    reader = _Examples(call, entry, parameters, events, start)
    return ExportCall(
        call.place,
        capture,
        call.keywords.get("dynamo"),
        parameters,
        reader.read(capture),
        _names(call, "input_names"),
        _names(call, "output_names"),
        tuple(key for key in keys if isinstance(key, str)),
    )


def _parameters(entry: Enter) -> tuple[str, ...] | None:
    node, function = entry.callee.node, entry.callee.function
    if node is None or function is None or isinstance(node.params.star_arg, cst.Param):
        return None
    listed = named_parameters(node.params)
    return tuple(each.name.value for each in listed)[function.owner is not None :]


def _names(call: Call, keyword: str) -> tuple[str, ...] | None:
    given = call.keywords.get(keyword)
    if is_none(given):
        # Older versions took them by position too.
        return None if call.open_ended or len(call.args) > 3 else ()
    if not isinstance(given, Seq) or not given.exact:
        return None
    names = tuple(filter(None, map(string, given.items)))
    return names if len(names) == len(given.items) else None


class _Examples:
    def __init__(
        self,
        call: Call,
        entry: Enter | None,
        parameters: Sequence[str] | None,
        events: list[Event],
        start: int,
    ) -> None:
        self._call, self._entry, self._parameters = call, entry, parameters or ()
        self._shapes = call.keywords.get("dynamic_shapes")
        self._makers = Makers(events)
        self._limits = list(self._makers.limits(events[start:])) if self._shapes else []

    def read(self, capture: Capture) -> tuple[ExampleInput, ...] | None:
        call = self._call
        given = call.argument(1, "args")
        keywords = call.argument(2 if capture == "export" else None, "kwargs")
        if isinstance(given, Seq) and given.kind == "tuple" and given.exact:
            values = list(given.items)
        elif isinstance(given, Tensor | None):
            values = [given] if given else []
        else:
            return None
        if capture == "onnx" and values and isinstance(values[-1], Table) and is_none(keywords):
            keywords = values.pop()
        if not is_none(keywords) and (not isinstance(keywords, Table) or keywords.other):
            return None
        named = keywords.entries if isinstance(keywords, Table) else {}
        parameters = [*self._parameters, *[None] * len(values)][: len(values)]
        labels = [*_labels(call), *[None] * len(values)][: len(values)]
        rows = [
            *((*row, False) for row in zip(values, parameters, labels, strict=True)),
            *((value, str(key), str(key), True) for key, value in named.items()),
        ]
        return tuple(
            ExampleInput(
                value,
                name,
                label,
                by_keyword,
                tuple(self._axes(value, name, position)),
                tuple(self._tensors(value)),
            )
            for position, (value, name, label, by_keyword) in enumerate(rows)
        )

    def _tensors(self, example: Value, depth: int = 2) -> Iterator[Tensor]:
        if isinstance(example, Tensor) and self._makers.is_single(example):
            yield example
        for part in _entries(example).values() if depth else ():
            yield from self._tensors(part, depth - 1)

    def _axes(self, example: Value, name: str | None, position: int) -> Iterator[DynamicAxis]:
        by_name = isinstance(self._shapes, Table)
        shapes = _entries(self._shapes).get(name if by_name else position)
        yield from self._declared(example, shapes, name)
        for key, part in _entries(example).items():
            yield from self._declared(part, _entries(shapes).get(key), None)

    def _declared(
        self, example: Value, shapes: Value | None, name: str | None
    ) -> Iterator[DynamicAxis]:
        dims = example.shape.dims if isinstance(example, Tensor) else None
        lengths = self._makers.lengths(example)
        rank = len(lengths) if lengths else len(dims) if dims else None
        declared = _entries(shapes)
        if isinstance(shapes, Seq) and not shapes.exact and len(shapes.items) == 1:
            declared = dict.fromkeys(range(rank or 1), shapes.items[0])  # `[Dim.AUTO] * x.dim()`
        kinds = {index: _DIMS.get(_dim_name(dim)) for index, dim in declared.items()}
        for index, dim in declared.items():
            if not isinstance(index, int) or kinds[index] is None:
                continue
            most = dim.keywords.get("max") if isinstance(dim, Foreign) else None
            yield DynamicAxis(
                index,
                is_named=not kinds[index],
                is_bounded=not is_none(most),
                max=integer(most),
                is_blanket=list(kinds.values()) == ["AUTO"] * (rank or 0),
                has_size_one=self._makers.is_one(example, index),
                limit=self._limit(name, index, rank),
            )

    def _limit(self, name: str | None, index: int, rank: int | None) -> Limit | None:
        tensor = self._entry.parameters.get(name or "") if self._entry else None
        if not isinstance(tensor, Tensor):
            return None

        def is_axis(dim: Dim) -> bool:
            return dim.shape is tensor.shape and dim.index in (index, index - (rank or 0))

        limits = (limit for limit in self._limits if is_axis(limit.dim))
        return min(limits, key=lambda limit: limit.most, default=None)


def _entries(value: Value | None) -> dict[object, Value]:
    if isinstance(value, Seq) and value.exact:
        return dict(enumerate(value.items))
    return value.entries if isinstance(value, Table) else {}


def _dim_name(value: Value) -> str:
    return value.name if isinstance(value, Foreign | External) else ""


def _labels(call: Call) -> list[str | None]:
    node = call.place.node
    arguments = node.args if isinstance(node, cst.Call) else ()
    by_keyword = (each for each in arguments if each.keyword and each.keyword.value == "args")
    given = next(by_keyword, arguments[1] if len(call.args) > 1 and arguments[1:] else None)
    if given is None or not isinstance(given.value, cst.Tuple):
        return []
    if any(isinstance(each, cst.StarredElement) for each in given.value.elements):
        return []
    return [_label(each.value) for each in given.value.elements]


def _label(node: cst.BaseExpression) -> str | None:
    match node:
        case cst.Name(value=name) | cst.Attribute(attr=cst.Name(value=name)):
            return name
        case cst.Subscript(slice=[cst.SubscriptElement(cst.Index(cst.SimpleString() as key))]):
            return key.raw_value
    return None
