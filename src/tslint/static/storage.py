"""A file's result as plain JSON values, and back. Unlike a pickle, it can hold no code."""

from collections.abc import Callable
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path
from typing import Any

from tslint.core.finding import Edit, Finding, Fix, ModuleClass, Related, Span
from tslint.static.result import Candidate, FileResult, Unfollowed, Use

_RECORDS = (FileResult, Candidate, Use, Unfollowed, Finding, Span, Related, Fix, Edit, ModuleClass)
_MAKERS: dict[str, Callable[..., Any]] = {
    **{record.__name__: record for record in _RECORDS},
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "Path": cache(Path),
}


def to_json(value: Any) -> Any:
    """A record or a sequence becomes a list: the name of its type, and then what it holds."""
    if isinstance(value, Path):
        return ["Path", str(value)]
    if is_dataclass(value):
        parts = [getattr(value, each.name) for each in fields(value)]
    elif isinstance(value, list | tuple):
        parts = list(value)
    else:
        return value
    return [type(value).__name__, *map(to_json, parts)]


def from_json(row: list[Any]) -> Any:
    name, *parts = row
    return _MAKERS[name](*[from_json(part) if type(part) is list else part for part in parts])
