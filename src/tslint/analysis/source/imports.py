"""Which file an import names."""

import os
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from pathlib import Path

from tslint.core.files import INSTALL_FOLDERS

# The analysis has its own knowledge of these, which is better than their source.
_NEVER_FOLLOWED = frozenset(
    """torch numpy einops abc builtins collections contextlib copy dataclasses enum
    functools itertools logging math operator os random re sys time typing warnings""".split()
)


@lru_cache(maxsize=1024)
def _folder_of(importer: Path) -> str:
    return str(importer if importer.suffix == "" else importer.parent)


def is_importable(path: str) -> bool:
    """Whether a module's file or folder exists, in the same case.

    Python minds case even where the file system does not, as on Windows and macOS.
    """
    if not os.path.exists(path):  # noqa: PTH110 - keeps a final slash
        return False
    named = Path(path.removesuffix(f"{os.sep}__init__.py"))
    try:
        return not named.name or named.name in os.listdir(named.parent)  # noqa: PTH208
    except OSError:
        return True


class ImportFinder:
    """Looks where Python would, and in each folder above the importer, as scripts expect."""

    def __init__(self, root: Path, python_path: Sequence[Path]) -> None:
        # Files are known by their real paths.
        self._root = os.path.realpath(root)
        self._python_path = [os.path.realpath(folder) for folder in python_path]
        self._exists: dict[str, bool] = {}
        self._found: dict[tuple[str, str, int], tuple[Path | None, tuple[str, ...]]] = {}

    def find(self, importer: Path, module: str, level: int) -> tuple[Path | None, tuple[str, ...]]:
        """The file, or the folder of a package with no `__init__.py`; and the paths that missed."""
        key = (_folder_of(importer), module, level)
        if key not in self._found:
            missed: list[str] = []
            self._found[key] = self._search(*key, missed), tuple(missed)
        return self._found[key]

    def _search(self, folder: str, module: str, level: int, missed: list[str]) -> Path | None:
        parts = module.split(".") if module else []
        if level:
            above = Path(folder, "_").parents
            bases = [str(above[min(level, len(above)) - 1])]
        elif parts[0] in _NEVER_FOLLOWED:
            return None
        else:
            bases = self._bases(Path(folder), parts[0])
        stems = [str(Path(base, *parts)) for base in bases]
        for stem in stems:
            for candidate in (f"{stem}{os.sep}__init__.py", f"{stem}.py")[: 2 if parts else 1]:
                if self._check(candidate, missed):
                    return Path(candidate)
        return next((Path(stem) for stem in stems if self._check(stem + os.sep, missed)), None)

    def _bases(self, folder: Path, top: str) -> list[str]:
        chain = [folder, *folder.parents]
        for below, above in pairwise(chain):
            if above.name in INSTALL_FOLDERS:
                return [str(above)] if below.name == top else []
        packages = [path for path in chain if self._check(str(path / "__init__.py"), [])]
        project = [path for path in chain if path.is_relative_to(self._root)]
        named = [path.parent for path in chain if path.name == top]
        own = [packages[-1].parent] if packages else [folder]
        # A module beside the importer is a last resort inside a package, where Python never looks.
        nearby = sorted([*named, *own, *project], key=lambda path: path in packages)
        roots = [*self._python_path, self._root, str(Path(self._root, "src"))]
        outside = [str(path) for path in nearby if path not in packages]
        return list(dict.fromkeys([*outside, *roots, *map(str, nearby)]))

    def _check(self, path: str, missed: list[str]) -> bool:
        if path not in self._exists:
            self._exists[path] = is_importable(path)
        if not self._exists[path]:
            missed.append(path)
        return self._exists[path]
