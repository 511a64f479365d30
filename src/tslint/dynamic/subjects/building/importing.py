"""Imports the project's files as their authors would run them. For child processes only."""

import ast
import importlib
import importlib.machinery
import importlib.util
import itertools
import keyword
import linecache
import os
import re
import stat
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from tslint.core.source import read_source

_MOST_PARENT_PACKAGES = 4


def enter_project(root: Path, python_path: Sequence[Path]) -> Path:
    """Enters the project's root, and puts it on the search path. Gives the former folder."""
    start = Path.cwd()
    os.chdir(root)
    sys.path[:0] = [str(folder) for folder in (root, *python_path)]
    importlib.invalidate_caches()
    _keep_bytecode_out_of_project()
    return start


def import_file(path: Path, root: Path) -> ModuleType:
    # A script that parses its arguments at import sees none, and so takes its defaults.
    sys.argv = [str(path)]
    if path.suffix == ".ipynb":
        return _import_notebook(path)
    top = path
    while (top.parent / "__init__.py").is_file() and top.parent != top:
        top = top.parent
    sys.path += map(str, _surroundings(path, root))
    for _ in range(_MOST_PARENT_PACKAGES):
        try:
            return _import_below(top, path)
        except ImportError as error:
            if "attempted relative import" not in str(error):
                raise
            top = top.parent  # A package without `__init__.py`.
    return _import_below(top, path)


def _surroundings(path: Path, root: Path) -> Iterator[Path]:
    """The folders up to the top of the repository: research code imports from any of them."""
    for level, folder in enumerate(path.parents):
        is_public = folder.stat().st_mode & stat.S_IWOTH and level > 0
        if not folder.is_relative_to(root) and (is_public or level >= _MOST_PARENT_PACKAGES):
            return
        yield folder
        if folder == root or (not path.is_relative_to(root) and (folder / ".git").exists()):
            return


def _import_below(top: Path, path: Path) -> ModuleType:
    """Import `path` as part of the package `top`, which may be the file itself."""
    if str(top.parent) not in sys.path:
        sys.path.insert(1, str(top.parent))
    name = top.stem if top.is_file() else top.name
    if not (is_plain_name(name) and _is_found_as(name, top)):
        name = _load_under_alias(top)
    for part in path.relative_to(top).parts:
        top /= part
        own = top.stem if top == path else part
        if not is_plain_name(own):
            importlib.import_module(name)
            name = _load_under_alias(top, f"{name}.")
        elif own != "__init__":
            name = f"{name}.{own}"
    return importlib.import_module(name)


def is_plain_name(name: str) -> bool:
    """Whether TorchScript can read a module's name, which it writes into the code that it saves."""
    return name.isascii() and name.isidentifier() and not keyword.iskeyword(name)


def _is_found_as(name: str, top: Path) -> bool:
    try:
        spec = importlib.util.find_spec(name)
    except ValueError:
        return False
    places = [spec.origin, *(spec.submodule_search_locations or ())] if spec else []
    return any(place and Path(place).resolve() == top for place in places)


def _load_under_alias(top: Path, package: str = "") -> str:
    """Imports under a free name a file whose own means another module, or is no name."""
    stem = package + re.sub(r"\W|^(?=\d)", "_", top.stem, flags=re.ASCII)
    file = top if top.is_file() else top / "__init__.py"
    names = (f"{stem}_{number}" for number in itertools.count())
    name = next(name for name in names if name not in sys.modules or _is_found_as(name, top))
    if name in sys.modules:
        return name
    loader = importlib.machinery.SourceFileLoader(name, str(file)) if file.is_file() else None
    spec = importlib.machinery.ModuleSpec(name, loader, origin=str(file) if loader else None)
    spec.has_location = loader is not None
    spec.submodule_search_locations = [str(top)] if top.is_dir() else None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        if loader:
            loader.exec_module(module)
    except BaseException:
        del sys.modules[name]
        raise
    return name


def _import_notebook(path: Path) -> ModuleType:
    """Runs a notebook's imports, definitions and plain constants. The rest would train."""
    text = read_source(path).text
    tree = ast.parse(text)
    linecache.cache[str(path)] = (len(text), None, text.splitlines(keepends=True), str(path))
    module = sys.modules["notebook_cells"] = ModuleType("notebook_cells")
    module.__file__ = str(path)
    sys.path.append(str(path.parent))
    for statement in filter(_is_definition, tree.body):
        try:
            exec(compile(ast.Module([statement], []), str(path), "exec"), vars(module))
        except (NameError, ImportError):
            # It rests on a skipped cell, or serves one. A model that needs it will say so.
            if isinstance(statement, ast.ClassDef):
                raise
    return module


def _is_definition(statement: ast.stmt) -> bool:
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        calls = (
            ast.unparse(node.func) for node in ast.walk(statement) if isinstance(node, ast.Call)
        )
        return all(call.endswith(("device", "is_available", "dict")) for call in calls)
    return isinstance(statement, ast.Import | ast.ImportFrom | ast.FunctionDef | ast.ClassDef)


def _keep_bytecode_out_of_project() -> None:
    """Writes no `__pycache__` in the project. Libraries keep theirs, or each run compiles."""
    write = importlib.machinery.SourceFileLoader.set_data

    def set_data(
        self: importlib.machinery.SourceFileLoader, path: str, *data: Any, **mode: Any
    ) -> None:
        if "site-packages" in path:
            write(self, path, *data, **mode)

    importlib.machinery.SourceFileLoader.set_data = set_data  # type: ignore[method-assign]
