"""What passes between tslint and a child. It goes through files, which never block either side."""

import pickle
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

_Message = TypeVar("_Message")

TASK_FILE = "task"
OUTPUT_FILE = "output"
STACK_FILE = "stack"
REPEAT_FILE = "repeat"
TEMP_FOLDER = "tmp"


@dataclass(frozen=True)
class Finished:
    """The last message of a child that came to its end."""

    crash: str | None = None


@dataclass(frozen=True)
class Extension:
    """Asks for the time limit to start again, with this many seconds on top."""

    seconds: float


@dataclass(frozen=True)
class Stage:
    action: str
    is_shared: bool


@dataclass(frozen=True)
class Repeat:
    """Asks, at most once, for the task to be done again in a new child. Its results are dropped."""

    reason: str


class Channel:
    """One child's messages. Those sent before a crash still arrive."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._count = 0

    def send(self, message: object) -> None:
        draft = self.folder / "draft"
        draft.write_bytes(pickle.dumps(message))
        draft.replace(self._next)
        self._count += 1

    def begin(self, action: str, *, is_shared: bool = False) -> None:
        """Name the stage that a crash would interrupt. A shared stage fails the whole group."""
        self.send(Stage(action, is_shared))

    def restart_clock(self, extra_seconds: float = 0) -> None:
        self.send(Extension(extra_seconds))

    def why_repeated(self) -> str | None:
        """The reason that an earlier child gave for `Repeat`, if this child is the repeat."""
        file = self.folder / REPEAT_FILE
        return file.read_text(encoding="utf-8") if file.exists() else None

    def receive(self) -> list[object]:
        messages = []
        while self._next.exists():
            try:
                data = self._next.read_bytes()
            except PermissionError:  # Windows, while the rename is still under way.
                break
            messages.append(pickle.loads(data))
            self._count += 1
        return messages

    @property
    def _next(self) -> Path:
        return self.folder / f"message-{self._count}"


CHANNEL: ContextVar[Channel | None] = ContextVar("channel", default=None)
"""The channel of the job that is being done. None in the caller's own process."""


def send(message: object) -> None:
    if channel := CHANNEL.get():
        channel.send(message)


def restart_clock() -> None:
    send(Extension(0))


@dataclass(frozen=True)
class Task:
    label: str
    work: Callable[[Channel], None]
    """The function that the child runs. It must pickle on platforms that cannot fork."""
    group: str | None = None
    """A key shared by tasks that start alike, such as by importing the same file."""


@dataclass(frozen=True)
class TaskResult:
    messages: tuple[object, ...]
    failure: str | None
    """How the child died, as in "while importing, it timed out". None if its work returned."""
    is_our_fault: bool = False
    is_shared: bool = False
    """Whether the other tasks of the same group would fail in the same way."""

    def of(self, kind: type[_Message]) -> list[_Message]:
        return [each for each in self.messages if isinstance(each, kind)]
