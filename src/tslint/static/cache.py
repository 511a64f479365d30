"""Keeps each file's result as JSON, valid while nothing that it depends on has changed."""

import contextlib
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextvars import ContextVar
from functools import cache, cached_property
from importlib.machinery import PathFinder
from pathlib import Path
from typing import Any

from tslint.analysis.source.imports import is_importable
from tslint.core.settings import Settings
from tslint.core.source import try_source
from tslint.core.version import VERSION
from tslint.static.result import FileResult
from tslint.static.storage import from_json, to_json

_FOLDER = ".tslint_cache"
_MARKERS = {".gitignore": "*\n", "CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}


_versions: ContextVar[dict[str, list[FileResult]] | None] = ContextVar("versions", default=None)


@contextlib.contextmanager
def earlier_versions_kept() -> Iterator[None]:
    """The folder holds one result a file, but fixes are made and taken back many times."""
    token = _versions.set({})
    try:
        yield
    finally:
        _versions.reset(token)


def cache_for(settings: Settings) -> "Cache | None":
    """Even without the folder, the rounds of one `--fix` share their results."""
    return Cache(settings) if settings.cache or is_fixing() else None


def is_fixing() -> bool:
    return _versions.get() is not None


def digest_of(data: bytes) -> str:
    return hashlib.blake2b(data, digest_size=16).hexdigest()


class Store:
    """The cache's folder. A damaged or outdated entry is a miss, and a failed write is no error."""

    def __init__(self, settings: Settings) -> None:
        self._folder = Path(os.environ.get("TSLINT_CACHE_DIR") or settings.root / _FOLDER)
        self._is_on = settings.cache

    def get(self, key: str) -> Any:
        with contextlib.suppress(OSError, ValueError):
            if self._is_on:
                seal, _, body = self._entry(key).read_bytes().partition(b"\n")
                return json.loads(body) if seal == self._seal(key, body) else None
        return None

    def put(self, key: str, value: object) -> None:
        if not self._is_on:
            return
        body, entry = json.dumps(value).encode(), self._entry(key)
        draft = entry.with_suffix(f".{os.getpid()}-{id(self)}")
        with contextlib.suppress(OSError):
            if not self._folder.is_dir():
                self._folder.mkdir(parents=True, exist_ok=True)
                for name, text in _MARKERS.items():
                    (self._folder / name).write_text(text)
            try:
                draft.write_bytes(self._seal(key, body) + b"\n" + body)
                draft.replace(entry)
            finally:
                draft.unlink(missing_ok=True)

    def _entry(self, key: str) -> Path:
        return self._folder / f"{digest_of(os.fsencode(key))}.json"

    def _seal(self, key: str, body: bytes) -> bytes:
        return digest_of(os.fsencode(f"{self._version}{key}") + body).encode()

    @cached_property
    def _version(self) -> str:
        return _code_fingerprint()


class Cache:
    """The results of files under some settings."""

    def __init__(self, settings: Settings) -> None:
        self._store = Store(settings)
        self._settings = repr(
            (
                str(settings.root),
                settings.targets,
                settings.device,
                settings.torch_version,
                settings.running_torch,
                settings.captures,
                settings.entry_points,
                settings.fixed_shapes,
                settings.dynamic,
                digest_of(ascii([each for each in settings.models if each.examples]).encode()),
                [str(folder) for folder in settings.python_path],
            )
        )
        self._digest, self._appeared = cache(_digest_now), cache(is_importable)
        kept = _versions.get()
        self._kept = {} if kept is None else kept

    def get(self, path: Path) -> FileResult | None:
        kept = self._kept.setdefault(key := f"{self._settings}{path}", [])
        result = next((each for each in kept if self._holds(each)), None)
        if result is None and (result := self._stored(key)):
            kept.append(result)
        return result

    def _holds(self, result: FileResult) -> bool:
        fresh = all(self._digest(file) == digest for file, digest in result.read.items())
        return fresh and not any(map(self._appeared, result.missing))

    def _stored(self, key: str) -> FileResult | None:
        if (stored := self._store.get(key)) is None:
            return None
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
            result: FileResult = from_json(stored)
            if self._holds(result):
                return result
        return None

    def put(self, path: Path, result: FileResult) -> None:
        if not result.errors:
            self._kept.setdefault(key := f"{self._settings}{path}", []).insert(0, result)
            self._store.put(key, to_json(result))


def _digest_now(file: str) -> str:
    source = try_source(Path(file))
    return digest_of(source.data) if source else "unreadable"


def _code_fingerprint() -> str:
    """Stands for all the code behind a result: tslint's, and both parsers'.

    An install from git changes without a new version number, so the files count too.
    """
    files = [
        f"{folder}{os.sep}{name}"
        for folder, _, names in os.walk(Path(__file__).parent.parent)
        for name in names
        if name.endswith((".py", ".json", ".toml"))
    ]
    libcst = PathFinder.find_spec("libcst")  # Importing it takes longer than a cached run.
    if libcst and libcst.origin:
        files.append(libcst.origin)
    stamps = sorted((status.st_mtime_ns, status.st_size) for status in map(os.stat, files))
    return digest_of(f"{VERSION}{sys.version}{stamps}".encode())
