"""Has a child see other contents in place of some files, which stay as they are on disk."""

import builtins
import importlib.machinery
import importlib.util
import io
import linecache
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from importlib.abc import MetaPathFinder
from pathlib import Path
from types import CodeType
from typing import Any

from tslint.core.source import decode_source

SOURCES = (".py", ".ipynb")


def serve(contents: Mapping[Path, bytes]) -> None:
    """Serves these contents to imports, and to TorchScript, which reads through `inspect`."""
    loader = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def scratch_code(self: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
        data = contents.get(Path(self.path).resolve())
        if data is None:
            return get_code(self, name)
        _remember(self.path, data)
        return compile(data, self.path, "exec", dont_inherit=True)

    loader.get_code = scratch_code  # type: ignore[method-assign, assignment]
    sys.meta_path.append(_Deleted(contents))
    for path, data in contents.items():
        if path.suffix in SOURCES:
            _remember(str(path), data)
    if others := {path: data for path, data in contents.items() if path.suffix not in SOURCES}:
        _serve_to_open(others)


class _Deleted(MetaPathFinder):
    """Finds the modules that have contents, and no file."""

    def __init__(self, contents: Mapping[Path, bytes]) -> None:
        self._contents = contents

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: object = None
    ) -> importlib.machinery.ModuleSpec | None:
        for folder in path or sys.path:
            stem = Path(folder, fullname.rpartition(".")[2]).resolve()
            for file in (stem / "__init__.py", stem.with_suffix(".py")):
                if file in self._contents:
                    return importlib.util.spec_from_file_location(fullname, file)
        return None


def _serve_to_open(contents: Mapping[Path, bytes]) -> None:
    folder, real = Path(tempfile.mkdtemp()), io.open
    copies = {path: folder / f"{number}{path.suffix}" for number, path in enumerate(contents)}
    for path, copy in copies.items():
        copy.write_bytes(contents[path])

    def opened(file: Any, *args: Any, **kwargs: Any) -> Any:
        is_named = isinstance(file, str | os.PathLike)
        return real(copies.get(Path(file).resolve(), file) if is_named else file, *args, **kwargs)

    builtins.open = io.open = opened


def _remember(name: str, data: bytes) -> None:
    lines = [f"{line}\n" for line in decode_source(Path(name), data).lines]
    linecache.cache[name] = (len(data), None, lines, name)  # With no time, it is never stale.
