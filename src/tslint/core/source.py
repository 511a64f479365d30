"""A Python file or notebook, read as text."""

import tokenize
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path


class UnreadableSourceError(Exception):
    """The file holds no text that can be linted. The message names the cause and the cure."""


@dataclass(frozen=True)
class Source:
    path: Path
    text: str
    """Decoded, with `\\n` line ends and no byte-order mark."""

    @cached_property
    def lines(self) -> list[str]:
        # Not `splitlines`, which also breaks at form feeds.
        return self.text.split("\n")


def read_source(path: Path) -> Source:
    try:
        data = path.read_bytes()
        encoding, _ = tokenize.detect_encoding(BytesIO(data).readline)
        text = data.decode(encoding)
    except (OSError, SyntaxError, UnicodeError) as error:
        raise UnreadableSourceError(str(error)) from error
    return Source(path, text.replace("\r\n", "\n").replace("\r", "\n"))
