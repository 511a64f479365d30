"""Where output goes: a terminal, a pipe or a file."""

import errno
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from tslint.core.errors import UsageError
from tslint.core.escaping import inert
from tslint.core.writing import write_whole
from tslint.output.text import Line, made_inert, plain, prose

if TYPE_CHECKING:
    from rich.console import Console


class Sink:
    """Standard output or error, or a file. A reader that has gone away is not an error."""

    def __init__(self, stream: TextIO | None, file: Path | None = None) -> None:
        self._file = file
        self._stream = None if file else stream
        self.encoding: str = getattr(self._stream, "encoding", None) or "utf-8"
        self.is_terminal = self._stream is not None and self._stream.isatty()

    @property
    def width(self) -> int | None:
        columns = os.environ.get("COLUMNS", "")
        if self._stream is not None and columns.isdecimal() and int(columns):
            return int(columns)
        if self._stream is not None and self.is_terminal:
            with suppress(OSError, ValueError):
                return os.get_terminal_size(self._stream.fileno()).columns or None
        return None

    @property
    def has_colour(self) -> bool:
        if self._stream is None or os.environ.get("NO_COLOR"):
            return False
        forced = os.environ.get("FORCE_COLOR", "") not in ("", "0")
        return forced or (self.is_terminal and _terminal_has_colour())

    def write_lines(self, lines: Iterable[Line]) -> None:
        if not self.has_colour:
            return self.write(plain(lines))
        from rich.segment import Segment, Segments
        from rich.style import Style

        segments = [
            Segment(text, Style.parse(style) if style else None)
            for line in lines
            for text, style in (*made_inert(line), ("\n", ""))
        ]
        return self._write_rich(Segments(segments))

    def write_markdown(self, text: str) -> None:
        if not self.has_colour:
            return self.write(text)
        from rich.markdown import Markdown

        return self._write_rich(Markdown(text, code_theme="ansi_dark"))

    def write_patch(self, patch: bytes) -> None:
        """Byte for byte, so that it applies; but a terminal gets it as inert text."""
        if not self.is_terminal:
            return self.write(patch)
        styles = {"+": "green", "-": "red", "@": "cyan"}
        lines = patch.decode("utf-8", "backslashreplace").removesuffix("\n").split("\n")
        shown = (inert(line.removesuffix("\r").replace("\t", "    ")) for line in lines)
        return self.write_lines([(line, styles.get(line[:1], ""))] for line in shown)

    def write(self, content: str | bytes) -> None:
        data = (
            content.encode(self.encoding, "backslashreplace")
            if isinstance(content, str)
            else content
        )
        if self._file is not None:
            _write_file(self._file, data)
        elif self._stream is not None:
            self._write_stream(self._stream, data)

    def _write_stream(self, stream: TextIO, data: bytes) -> None:
        try:
            stream.flush()
            if hasattr(stream, "buffer"):
                stream.buffer.write(data)
            else:
                stream.write(data.decode(self.encoding, "replace"))
            stream.flush()
        except OSError as error:
            # Python flushes again as it exits, and would complain then.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
            is_closed_on_windows = sys.platform == "win32" and error.errno == errno.EINVAL
            if not isinstance(error, BrokenPipeError) and not is_closed_on_windows:
                raise UsageError(f"cannot write the report: {error.strerror}") from None

    def _write_rich(self, renderable: object) -> None:
        console = self._console()
        with console.capture() as capture:
            console.print(renderable, crop=False)
        self.write(capture.get())

    def _console(self) -> "Console":
        from rich.console import Console

        width = min(self.width or 100, 100)
        return Console(file=self._stream, force_terminal=True, color_system="standard", width=width)


def _terminal_has_colour() -> bool:
    if sys.platform == "win32":
        from rich.console import detect_legacy_windows

        if detect_legacy_windows():  # Such a console would print the escape codes.
            return False
    return os.environ.get("TERM") != "dumb"


def say_error(message: str) -> None:
    sink = Sink(sys.stderr)
    with suppress(UsageError):  # There is nowhere left to say so.
        sink.write_lines(prose([("tslint: ", ""), ("error: ", "bold red")], message, None))


def _write_file(file: Path, data: bytes) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        if _is_stream(file):
            file.write_bytes(data)
        else:
            write_whole(file, data)
    except OSError as error:
        raise UsageError(f"cannot write {file}: {error.strerror}") from None


def _is_stream(file: Path) -> bool:
    """A pipe, a device, or a name for an open descriptor: there is nothing to replace."""
    is_descriptor = file.parent.as_posix() in ("/dev", "/dev/fd", "/proc/self/fd")
    return is_descriptor or (file.exists() and not file.is_file())
