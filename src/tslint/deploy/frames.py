"""Places in the original source, as archives and torch's error messages record them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from tslint.core.finding import Span
from tslint.core.source import UnreadableSourceError, read_source

_TRACED = re.compile(r"^(?P<file>.{1,1000})\((?P<line>\d{1,9})\): (?P<function>\S+)$", re.M)
_PRINTED = re.compile(
    r'^ *File "(?P<file>[^"\n]+)", line (?P<line>\d{1,9})(?:, in (?P<function>\S+))?'
    r'(?:\n(?! *File ")(?P<code>.*))?',
    re.M,
)
_TORCH = re.compile(
    r"-packages/torch/|(^|/)torch/(nn|jit|fx|export|utils|autograd|ao|_\w+)/"
    r"|(^|/)torch/(_\w+|functional|overrides)\.py$"
)
_OURS = re.compile(r"/tslint/(dynamic|deploy)/")
_STARTS_A_CHECK = re.compile(r"/tslint/dynamic/(examine\.py$|sandbox/)")
"""The frames outside this one called tslint, and are no part of the model."""
_MAX_SOURCE_BYTES = 4 << 20


@dataclass(frozen=True)
class RecordedFrame:
    file: str
    line: int
    function: str = ""
    code: str = ""
    """The text of the line, where the archive holds it."""

    @property
    def in_torch(self) -> bool:
        return bool(_TORCH.search(self.file))

    @property
    def is_plumbing(self) -> bool:
        """Whether it only passes a call on, on behalf of tslint or of a function mode."""
        return self.function == "__torch_function__" or bool(_OURS.search(self.file))

    @property
    def is_users(self) -> bool:
        # Asking for Python files keeps an archive from having any other file shown.
        source = self.file.endswith((".py", ".ipynb")) and self.file.isprintable()
        return source and not self.in_torch and not self.is_plumbing


def traced_frames(text: str) -> list[RecordedFrame]:
    """The stack that the tracer recorded for a node, innermost first."""
    return [_frame(match) for match in _TRACED.finditer(text)]


def printed_frames(text: str) -> list[RecordedFrame]:
    """The frames of a traceback in Python's own layout, innermost first."""
    return [_frame(match) for match in _PRINTED.finditer(text)][::-1]


def error_frames(message: str) -> list[RecordedFrame]:
    """Where in the original source a loaded model raised, innermost first."""
    original = message.split("Traceback of TorchScript, original code")[-1]
    return traced_frames(original) or printed_frames(original)


def _frame(match: re.Match[str]) -> RecordedFrame:
    parts = match.groupdict("")
    file = parts["file"].replace("\\", "/")
    return RecordedFrame(file, int(parts["line"]), parts["function"], parts.get("code", "").strip())


def blame(frames: Iterable[RecordedFrame], fallback: Span) -> Span:
    """The innermost line that is not torch's own."""
    within = takewhile(lambda frame: not _STARTS_A_CHECK.search(frame.file), frames)
    return next((span_of(frame) for frame in within if frame.is_users), fallback)


def span_of(frame: RecordedFrame) -> Span:
    text = "".join(source_lines(frame)[:1]).rstrip()
    line, indent = max(frame.line, 1), len(text) - len(text.lstrip())
    return Span(Path(os.path.realpath(frame.file)), line, indent + 1, line, len(text) + 1)


def whole_file(path: Path) -> Span:
    return Span(path, 1, 1, 1, 1)


def source_lines(frame: RecordedFrame) -> list[str]:
    """The original file from this line on, if this machine has it."""
    path = Path(frame.file)
    try:
        if not path.is_file() or path.stat().st_size > _MAX_SOURCE_BYTES:
            return []
        return read_source(path).lines[max(frame.line, 1) - 1 :]
    except (OSError, UnreadableSourceError):
        return []
