"""Patches a converter once the script imports it: to import them all would take many seconds."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any


@contextmanager
def on_import(names: set[str], loaded: Callable[[ModuleType], None]) -> Iterator[None]:
    """Calls `loaded` for each of these modules, as soon as it has been run."""

    class Finder:
        @staticmethod
        def find_spec(name: str, path: Sequence[str] | None, _: Any = None) -> ModuleSpec | None:
            spec = PathFinder.find_spec(name, path) if name in names else None
            loader: Any = getattr(spec, "loader", None)
            if loader:
                run = loader.exec_module

                def run_and_tell(module: ModuleType) -> None:
                    run(module)
                    loaded(module)

                loader.exec_module = run_and_tell
            return spec

    for name in names & sys.modules.keys():
        loaded(sys.modules[name])
    finder: Any = Finder()
    sys.meta_path.insert(0, finder)
    try:
        yield
    finally:
        sys.meta_path.remove(finder)
