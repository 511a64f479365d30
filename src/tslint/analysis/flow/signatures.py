"""Says when two calls are alike enough for the first one's result to serve the second."""

from collections.abc import Hashable

from tslint.analysis.flow.state import Arguments
from tslint.analysis.values import (
    Const,
    Device,
    External,
    Maybe,
    Partial,
    Plain,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
)

_DEEPEST = 3


def signature(given: Arguments) -> Hashable:
    return (
        tuple([_describe(value, 0) for value in given.args]),
        tuple([(name, _describe(value, 0)) for name, value in given.keywords.items()]),
        given.star_at,
        given.open_keywords,
    )


def _describe(value: Value, depth: int) -> Hashable:
    if type(value) is Tensor:
        if value.on_cpu_since:
            return value
        dims = value.shape.dims
        axes = tuple([dim.varies for dim in dims]) if dims else value.shape.origin
        kind = value.boolean, value.dtype, value.signed, value.stored and not value.live
        return (Tensor, value.live, value.sure, kind, axes)
    if type(value) is Const:
        # Widths and rates seldom steer anything, and would make every layer a new case.
        number = type(value.value) is float or (type(value.value) is int and value.value > 4)
        return (type(value.value), "any" if number and value.value else value.value)
    if type(value) is Plain:
        return Plain
    if type(value) is Size:
        return (Size, value.likelihood, value.form)
    if type(value) is External:
        return value.name
    if type(value) is Device:
        return (Device, value.kind)
    if type(value) is Sizes:
        return (Sizes, value.shape.origin, value.start, value.stop)
    if depth < _DEEPEST:
        return _describe_container(value, depth + 1)
    return type(value).__name__


def _describe_container(value: Value, depth: int) -> Hashable:
    if isinstance(value, Maybe):
        return (Maybe, _describe(value.value, depth))
    if isinstance(value, Seq):
        if value.kind == "list" and not value.items:
            return value  # Passed in to be filled.
        return (value.exact, *[_describe(item, depth) for item in value.items])
    if isinstance(value, Table):
        entries = [(key, _describe(item, depth)) for key, item in value.entries.items()]
        return (Table, value.other and _describe(value.other, depth), *entries)
    if isinstance(value, Partial):
        return (value.callee, signature(Arguments(value.args, value.keywords)) if depth < 2 else 0)
    return value
