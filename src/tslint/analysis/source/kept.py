"""Keeps parsed files for later use, in bounded memory. Loads without LibCST."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tslint.analysis.source.project import Module

_ROOM_FOR_IMPORTED = 200 * 2**20
_ROOM_FOR_OTHERS = 16 * 2**20


class KeptSyntax:
    """Parsed files, the one that was last used at the end."""

    def __init__(self, room_for_others: int = _ROOM_FOR_IMPORTED) -> None:
        self.modules: dict[Path, Module] = {}
        self.imported: set[Path] = set()
        self._room_for_others = room_for_others

    def trim(self) -> None:
        """A file that none has imported is seldom needed again, so those get their own room."""
        room = {True: _ROOM_FOR_IMPORTED, False: self._room_for_others}
        for path, module in reversed(list(self.modules.items())):
            is_imported = path in self.imported
            if room[is_imported] <= 0:
                del self.modules[path]
                module.fragments.clear()  # A cycle may hold the module until the next collection.
            room[is_imported] -= module.memory


_kept: ContextVar[KeptSyntax | None] = ContextVar("kept", default=None)


@contextmanager
def syntax_kept(kept: KeptSyntax) -> Iterator[None]:
    """For one who lints again and again: a file is parsed anew only if it has changed."""
    token = _kept.set(kept)
    try:
        yield
    finally:
        _kept.reset(token)


def kept_syntax() -> KeptSyntax:
    """A single lint comes back only to a file that another imports, so it keeps few of the rest."""
    return _kept.get() or KeptSyntax(_ROOM_FOR_OTHERS)
