"""The way back from a place in an archive's code to the original source."""

from bisect import bisect_right
from typing import Any

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.archive.contents import NodeOrigin
from tslint.audit.archive.pickles import read_pickle
from tslint.locate import Site, traced_frames

_MAX_TEXT = 1 << 20


class DebugInfo:
    """One `.debug_pkl`: for each stretch of the generated code, a range in some source text."""

    def __init__(self, data: bytes) -> None:
        self._strings: Any = None
        try:
            entries = read_pickle(data).value
            # Before torch 1.13 each entry held its own strings.
            if entries and isinstance(entries[0], str):
                _, self._strings, entries = entries
            self._offsets = [int(entry[0]) for entry in entries]
            self._ranges = [entry[1] for entry in entries]
        except (UnreadableArchiveError, ValueError, TypeError, LookupError, OverflowError):
            self._offsets, self._ranges = [], []

    def origin(self, offset: int) -> NodeOrigin | None:
        try:
            (text, file, first_line), start, _ = self._ranges[
                bisect_right(self._offsets, offset) - 1
            ]
            if self._strings is not None:
                text, file = self._joined(text), self._strings[file]
            if not file:
                return None
            if frames := traced_frames(text):
                return NodeOrigin("trace", tuple(frames))
            before = text.encode()[:start].count(b"\n")
            code = text.split("\n")[before].strip()
            frame = Site(file.replace("\\", "/"), int(first_line) + before, text=code)
            return NodeOrigin("script", (frame,))
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError):
            return None

    def _joined(self, indices: list[int]) -> str:
        pieces = [self._strings[index] for index in indices]
        return "".join(pieces) if sum(map(len, pieces)) <= _MAX_TEXT else ""
