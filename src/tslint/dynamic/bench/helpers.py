"""The project's functions and classes that a model's code names, in whichever file they are."""

import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType

from tslint.locate import is_installed, is_user_file


def named_by(function: FunctionType) -> Iterator[object]:
    """The globals that a function may read, and what it may take from the project's modules."""
    names = dict.fromkeys(_names_in(function.__code__))
    imported = (f"{function.__globals__.get('__package__')}.{name}" for name in names)
    pending = [
        *(function.__globals__[name] for name in names if name in function.__globals__),
        *filter(None, map(sys.modules.get, (*names, *imported))),
    ]
    seen = set()
    while pending:
        item = pending.pop()
        if not isinstance(item, ModuleType):
            yield item
        elif item not in seen and is_own_module(item):
            seen.add(item)
            yield item
            pending += (vars(item)[name] for name in names if name in vars(item))


def own_function(item: object) -> FunctionType | None:
    """The project's function behind a method or a property, if there is one."""
    if isinstance(item, staticmethod | classmethod | MethodType | property):
        item = item.fget if isinstance(item, property) else item.__func__
    while isinstance(item, FunctionType) and not _is_own_file(item.__code__.co_filename):
        item = vars(item).get("__wrapped__")
    return item if isinstance(item, FunctionType) else None


def is_own_module(module: ModuleType) -> bool:
    file = vars(module).get("__file__")
    return _is_own_file(file) if isinstance(file, str) else "__path__" in vars(module)


def _is_own_file(file: str) -> bool:
    return is_user_file(file) and not is_installed(file)


def _names_in(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from _names_in(inner)
