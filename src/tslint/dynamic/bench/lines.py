"""Records the user's lines that eager calls run, and what each function was called with."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path
from types import CodeType, FrameType
from typing import Any

import torch
from torch import Tensor

from tslint.core.patching import watching_python
from tslint.dynamic.records.example import Example
from tslint.locate import Site, is_torch_file, is_user_file, resolved

A_TENSOR = torch.empty(0)
_PLAIN = (bool, int, float, str, type(None), Enum)
_MOST_CALLS = 512
_CALL_WRAPPERS = frozenset({"_wrapped_call_impl", "_call_impl", "inner", "decorate_context"})


def watching_user_code(
    hook: Callable[[FrameType, str, Any], None],
) -> AbstractContextManager[None]:
    """Passes each event of `sys.settrace` in the user's functions to `hook`."""

    def trace(frame: FrameType, event: str, value: Any) -> Any:
        if event == "call" and not is_user_file(frame.f_code.co_filename):
            return None
        hook(frame, event, value)
        return trace

    return watching_python(trace, by_line=True)


@dataclass(frozen=True)
class CallGroup:
    """The calls of one function that had the same arguments."""

    arguments: dict[str, object]
    """The modules and plain values passed. A tensor is `A_TENSOR`, and containers are left out."""
    names: dict[str, Any]
    """The function's globals."""
    callers: dict[tuple[CodeType, int], Site] = field(default_factory=dict)


class Coverage:
    def __init__(self) -> None:
        self._lines: dict[Example, dict[tuple[str, int], None]] = {}
        self._calls: dict[CodeType, dict[tuple[object, ...], CallGroup]] = {}

    def recording(
        self, example: Example, *, is_large: bool = False
    ) -> AbstractContextManager[None]:
        lines = self._lines[example] = {}

        def note(frame: FrameType, event: str, _: object) -> None:
            if event == "line":
                lines[frame.f_code.co_filename, frame.f_lineno] = None
            elif event == "call":
                self._note_call(frame, is_large)

        return watching_user_code(note)

    def lines(self, examples: Iterable[Example]) -> list[tuple[Path, int]]:
        """The lines that these inputs ran, in the order in which they first ran."""
        ran = dict.fromkeys(line for each in examples for line in self._lines.get(each, ()))
        return [(resolved(name), number) for name, number in ran]

    @property
    def functions(self) -> list[CodeType]:
        return list(self._calls)

    def calls(self, code: CodeType) -> list[CallGroup]:
        """The distinct calls of a function, or none if there were too many to keep."""
        calls = self._calls.get(code, {})
        return list(calls.values()) if len(calls) < _MOST_CALLS else []

    def _note_call(self, frame: FrameType, is_large: bool) -> None:
        code = frame.f_code
        calls = self._calls.setdefault(code, {})
        if len(calls) >= _MOST_CALLS:
            return
        given, kept = frame.f_locals, dict[str, object]()
        for position, name in enumerate(
            code.co_varnames[: code.co_argcount + code.co_kwonlyargcount]
        ):
            value = given.get(name, ())
            if isinstance(value, Tensor):
                kept[name] = A_TENSOR
            elif isinstance(value, (*_PLAIN, torch.nn.Module)):
                kept[name] = value
            elif not position and name == "self":
                if is_large:  # Such an object, a cache for one, would keep the call's tensors.
                    return
                kept[name] = value
        key = ((name, v if isinstance(v, _PLAIN) else id(v)) for name, v in kept.items())
        callers = calls.setdefault(tuple(key), CallGroup(kept, frame.f_globals)).callers
        caller = _caller(frame)
        if (place := (caller.f_code, caller.f_lasti)) not in callers:
            callers[place] = Site.of(caller)


def _caller(frame: FrameType) -> FrameType:
    """The frame that called a function, skipping the wrappers of `nn.Module.__call__`."""
    while frame.f_back:
        frame = frame.f_back
        code = frame.f_code
        if not (code.co_name in _CALL_WRAPPERS and is_torch_file(code.co_filename)):
            break
    return frame
