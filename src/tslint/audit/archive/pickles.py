"""Pickles read as plain data.

`pickle.Unpickler` is not used even with `find_class` overridden: a few bytes can make it
allocate gigabytes of memo, or overflow the stack while hashing a key.
"""

import pickletools
from dataclasses import dataclass
from typing import Any

from tslint.audit.archive.container import UnreadableArchiveError, beyond_limits

_MAX_OPCODES = 5_000_000
_LITERALS = frozenset(
    {"BININT", "BININT1", "BININT2", "LONG1", "BINFLOAT", "BINUNICODE", "SHORT_BINUNICODE"}
    | {"BINUNICODE8", "BINSTRING", "SHORT_BINSTRING", "BINBYTES", "SHORT_BINBYTES"}
)
_SINGLETONS = {"NONE": None, "NEWTRUE": True, "NEWFALSE": False, "EMPTY_TUPLE": ()}
_TYPED_CONTAINER = "torch.jit._pickle."


@dataclass(eq=False)
class Record:
    """A call or an instance that the pickle asks for. It is noted, and never made."""

    name: str
    args: tuple[Any, ...] = ()
    state: Any = None


@dataclass
class Pickled:
    value: Any
    storages: list[str]
    """The keys of the tensor data that it refers to."""


def read_pickle(data: bytes) -> Pickled:
    machine = _Machine()
    try:
        for count, (opcode, argument, _) in enumerate(pickletools.genops(data)):
            if count > _MAX_OPCODES:
                raise beyond_limits(f"a pickle in it has over {_MAX_OPCODES:,} instructions")
            machine.step(opcode.name, argument)
        return Pickled(machine.stack.pop(), machine.storages)
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise UnreadableArchiveError("is damaged: a pickle in it is malformed") from error


class _Machine:
    """The opcodes that TorchScript's pickler writes."""

    def __init__(self) -> None:
        self.stack: list[Any] = []
        self.storages: list[str] = []
        self._marks: list[int] = []
        self._memo: dict[int, Any] = {}

    def step(self, opcode: str, argument: Any) -> None:
        stack = self.stack
        if opcode in _LITERALS:
            stack.append(argument)
        elif opcode in ("BINGET", "LONG_BINGET"):
            stack.append(self._memo[argument])
        elif opcode in ("BINPUT", "LONG_BINPUT"):
            self._memo[argument] = stack[-1]
        elif opcode == "MARK":
            self._marks.append(len(stack))
        elif opcode in _SINGLETONS:
            stack.append(_SINGLETONS[opcode])
        elif opcode not in ("PROTO", "STOP"):
            stack.append(self._build(opcode, argument))

    def _build(self, opcode: str, argument: Any) -> Any:
        match opcode:
            case "EMPTY_LIST":
                return []
            case "EMPTY_DICT":
                return {}
            case "GLOBAL":
                return Record(argument.replace(" ", "."))
            case "TUPLE":
                return tuple(self._since_mark())
            case "TUPLE1" | "TUPLE2" | "TUPLE3":
                return tuple(self._last(int(opcode[-1])))
            case "APPEND" | "APPENDS":
                items = self._since_mark() if opcode == "APPENDS" else self._last(1)
                self.stack[-1].extend(items)
                return self.stack.pop()
            case "SETITEM" | "SETITEMS":
                items = self._since_mark() if opcode == "SETITEMS" else self._last(2)
                for key, value in zip(items[::2], items[1::2], strict=True):
                    self.stack[-1][key if isinstance(key, str) else len(self.stack[-1])] = value
                return self.stack.pop()
            case "REDUCE" | "NEWOBJ":
                called, args = self._last(2)
                if not isinstance(args, tuple):
                    raise TypeError(opcode)
                wrapper = called.name.startswith(_TYPED_CONTAINER)
                return args[0] if wrapper else Record(called.name, args)
            case "BUILD":
                instance, instance.state = self._last(2)
                return instance
            case "BINPERSID":
                _, kind, key, *_ = self.stack.pop()
                if not isinstance(key, str):
                    raise TypeError(opcode)
                self.storages.append(key)
                return Record(kind.name)
        raise ValueError(opcode)

    def _since_mark(self) -> list[Any]:
        return self._last(len(self.stack) - self._marks.pop())

    def _last(self, count: int) -> list[Any]:
        start = len(self.stack) - count
        if start < 0:
            raise IndexError(count)
        items = self.stack[start:]
        del self.stack[start:]
        return items
