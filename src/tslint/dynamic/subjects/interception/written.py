"""Follows the files that a script exports, through whatever it does to them afterwards."""

import filecmp
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.core.finding import Span
from tslint.core.patching import patched
from tslint.core.targets import TARGETS
from tslint.dynamic.files.formats import recipes, target_of
from tslint.dynamic.records.artifact import Interface
from tslint.dynamic.subjects.interception.call_site import caller
from tslint.dynamic.subjects.interception.export_call import ExportCall
from tslint.dynamic.targets.base import exporter_for

_WRITING = os.O_WRONLY | os.O_RDWR
_SEARCHED_DEPTH = 2
"""Programs in other languages write unseen, so the folders nearby are searched at the end."""


@dataclass(eq=False)
class Written:
    """What one call saved."""

    copy: Path
    """A copy of the file, as the call left it."""
    shown: str
    target: str
    span: Span
    export: ExportCall | None
    optimised_at: Span | None = None
    name: str = ""
    """The stem of its file, which files that are made from it tend to keep."""
    left: dict[Path, Span] = field(default_factory=dict)
    """What has become of it when the script ends, each with the line that wrote it last."""

    def is_same(self, path: Path) -> bool:
        return filecmp.cmp(self.copy, path, shallow=False)


class FileWatch:
    def __init__(self, folder: Path) -> None:
        self.written: list[Written] = []
        self._folder, self._start = folder, Path.cwd()
        self._owners: dict[Path, Written] = {}
        """The paths that exporters wrote, after any renaming."""
        self._changes: dict[Path, tuple[Span, Written | None]] = {}
        """Each path that the script wrote: the line, and the export that it had read last."""
        self._last_read: Written | None = None
        self._is_watching = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        sys.addaudithook(self._on_event)  # It cannot be removed, but this process is a child.
        with patched(self, "_is_watching", True):
            yield

    def add(
        self, place: Any, target: str, export: ExportCall | None, optimised_at: Span | None = None
    ) -> None:
        """Notes a save. `place` is the path, open file or buffer that has just been written."""
        folder = self._folder / f"saved-{len(self.written)}"
        path = None
        with self._paused(), suppress(OSError, AttributeError, ValueError, TypeError):
            folder.mkdir(exist_ok=True)
            if hasattr(place, "getvalue"):
                shown, copy = "the buffer", folder / f"buffer{suffix_of(target)}"
                copy.write_bytes(place.getvalue())
            else:
                if not isinstance(place, str | os.PathLike):
                    place.flush()
                    place = place.name
                shown, path = os.fspath(place), _real(place)
                copy = _copied(path, folder, target)
            stem = path.stem if path else ""
            self.written.append(Written(copy, shown, target, caller(), export, optimised_at, stem))
            if path:
                self._owners[path] = self.written[-1]
                self._changes.pop(path, None)

    def settle(self) -> None:
        """Fills in `left`, once the script has ended."""
        for path, written in self._owners.items():
            if path.is_file():
                written.left[path] = self._changes.get(path, (written.span,))[0]
        for path in sorted(self._new_files() - self._owners.keys()):
            if source := self._source_of(path):
                source.left[path] = self._changes.get(path, (source.span,))[0]

    def _paused(self) -> AbstractContextManager[None]:
        return patched(self, "_is_watching", False)

    def _on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not (self._is_watching and self.written and event in ("open", "os.rename")):
            return
        with self._paused(), suppress(OSError, TypeError, ValueError):
            if event == "os.rename":
                self._renamed(_real(arguments[0]), _real(arguments[1]))
            elif arguments[2] & _WRITING:
                self._changes[_real(arguments[0])] = caller(), self._last_read
            else:
                path = _real(arguments[0])
                made_from = self._changes.get(path, (None, None))[1]
                self._last_read = self._owners.get(path) or made_from or self._last_read

    def _renamed(self, old: Path, new: Path) -> None:
        """Follows a renamed file or folder. A path keeps its export if another file replaces it."""
        if old not in self._owners and old not in self._changes:
            self._changes[old] = caller(), self._last_read
        tables: tuple[dict[Path, Any], ...] = (self._owners, self._changes)
        if old in self._owners:
            self._changes.pop(new, None)
        for table in tables:
            for path in [path for path in table if path.is_relative_to(old)]:
                table[new / path.relative_to(old)] = table.pop(path)

    def _new_files(self) -> set[Path]:
        if not self.written:
            return set()
        suffixes = tuple(s for _, each in recipes() for s in (each.suffix, *each.other_suffixes))
        folders = {self._start, *(path.parent for path in self._owners)}
        seen = {*self._changes, *(path for folder in folders for path in _nearby(folder, suffixes))}
        first = self.written[0].copy.stat().st_ctime
        return {
            path
            for path in seen
            if path.name.endswith(suffixes) and not path.is_relative_to(self._folder.resolve())
            if path.is_file() and path.stat().st_ctime >= first
        }

    def _source_of(self, path: Path) -> Written | None:
        """The export that a file was most likely made from."""
        try:
            target = target_of(path)
        except UnreadableArchiveError:
            return None
        read = self._changes.get(path, (None, None))[1]
        form, when = _form(target.name, path), path.stat().st_ctime
        earlier = [
            each
            for each in self.written
            if TARGETS[each.target].format == target.format and each.copy.stat().st_ctime <= when
        ]

        def likelihood(each: Written) -> tuple[object, ...]:
            is_alike = len(earlier) > 1 and _form(each.target, each.copy) == form
            in_name = len(each.name) if each.name in path.stem else 0
            return each.is_same(path), is_alike, in_name, each is read

        return max(reversed(earlier), key=likelihood, default=None)


def suffix_of(target: str) -> str:
    return next(recipe.suffix for each, recipe in recipes() if each.name == target)


def interface_of(target: str, path: Path) -> Interface | None:
    with suppress(Exception):  # Whoever judges the file reports that it is broken.
        return exporter_for(target).runtime.interface(path)
    return None


def _form(target: str, path: Path) -> object:
    found = interface_of(target, path)
    return found and (found.inputs, [port.name for port in found.outputs])


def _real(place: Any) -> Path:
    return Path(os.path.realpath(os.fsdecode(place)))


def _copied(path: Path, folder: Path, target: str) -> Path:
    """Copies a file with its external data, as the script may overwrite or delete them."""
    parts = [path]
    with suppress(Exception):
        parts += exporter_for(target).runtime.companions(path)
    for part in parts:
        copy = folder / part.relative_to(path.parent)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(part, copy)
    return folder / path.name


def _nearby(top: Path, suffixes: tuple[str, ...]) -> Iterator[Path]:
    for folder, inner, names in os.walk(top):
        is_deepest = len(Path(folder).relative_to(top).parts) >= _SEARCHED_DEPTH
        inner[:] = [] if is_deepest else [name for name in inner if not name.startswith(".")]
        yield from (_real(Path(folder, name)) for name in names if name.endswith(suffixes))
