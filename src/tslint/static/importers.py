"""Finds the files whose models may call into given files, from their text alone.

A helper is judged by how it is called. So that one file linted alone yields what it yields in a
run over the project, the models that use it are analysed too. This errs on the side of too many.
"""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cache, cached_property
from itertools import pairwise, takewhile
from pathlib import Path

from tslint.analysis.source.imports import ImportFinder
from tslint.core.files import INSTALL_FOLDERS, project_files
from tslint.core.settings import Settings
from tslint.core.source import try_source

_PROJECT_MARKERS = ("tslint.toml", "pyproject.toml", "setup.py", ".git")
_FROM = re.compile(r"from[ \t]+(\.*)[ \t]*([\w.]*)[ \t]+import[ \t]*(\([^)]*\)|(?:\\\n|[^\n#;])+)")
_PLAIN = re.compile(r"\n[ \t]*import[ \t]+([^\n#;]+)")
_ALIAS = re.compile(r"([\w.*]+)(?:\s+as\s+(\w+))?")
_TOP_LEVEL = re.compile(r"\n(?=[^\s#)\]}\"'])")
_DEFINED = re.compile(r"(?:async def|def|class)\s+(\w+)|(\w+)\s*(?::[^=\n]+)?=(?!=)")
_NESTED = re.compile(r"\n\s+(?:(?:def|class)\s+(\w+)|(\w+)\s*=(?!=))")
_STARTS_ANALYSIS = re.compile(r"^\s*class\s|\b(?:trace|trace_module|script|export)\w*\(", re.M)


@dataclass
class _File:
    path: Path
    text: str
    names: set[str] = field(default_factory=set)
    """Its top-level names that may lead into the given files."""
    affected: bool = False

    @cached_property
    def imports(self) -> list[tuple[int, str, str | None, str]]:
        """The level, module, imported name and local name of each import."""
        found: list[tuple[int, str, str | None, str]] = []
        for dots, module, listed in _FROM.findall(self.text):
            for name, alias in _ALIAS.findall(re.sub(r"#.*", "", listed)):
                found.append((len(dots), module, name, alias or name))
        for listed in _PLAIN.findall("\n" + self.text):
            found += [(0, name, None, alias or name) for name, alias in _ALIAS.findall(listed)]
        return found

    @cached_property
    def blocks(self) -> list[tuple[set[str], str]]:
        """Each top-level statement, with the names that it defines."""
        found = []
        for block in _TOP_LEVEL.split(self.text):
            first = _DEFINED.match(block)
            compound = block.startswith(("if", "else", "elif", "try", "except"))
            pairs = [first.groups()] if first else _NESTED.findall(block) if compound else []
            if not block.startswith(("from ", "import ")):
                found.append(({left or right for left, right in pairs}, block))
        return found


def other_project_files(files: Collection[Path], settings: Settings) -> list[Path]:
    roots = project_roots(files, settings)
    found = {path for root in roots for path in project_files(root, settings)}
    return sorted(found.difference(files))


def project_roots(files: Collection[Path], settings: Settings) -> list[Path]:
    """The top folders of the projects that these files lie in, less those within another."""
    roots = set(files_by_project(files, settings))
    return sorted(root for root in roots if roots.isdisjoint(root.parents))


def files_by_project(files: Collection[Path], settings: Settings) -> dict[Path, list[Path]]:
    top, groups = settings.root.resolve(), defaultdict(list)
    root_of = cache(lambda folder: _project_root(folder, top))
    for path in files:
        groups[root_of(path.parent)].append(path)
    return groups


def _project_root(folder: Path, start: Path) -> Path:
    """`start` is the folder of the settings file, else the working directory."""
    chain = [folder, *folder.parents]
    for below, above in pairwise(chain):
        if above.name in INSTALL_FOLDERS:
            return below
    home = _home()
    chain = [path for path in chain[:-1] if path != home]
    if start in chain:
        inner, outer = chain[: chain.index(start)], chain[chain.index(start) :]
        # A folder that lies in no project may hold several.
        repositories = (path for path in reversed(inner) if (path / ".git").exists())
        return next(filter(_is_marked, outer), None) or next(repositories, start)
    while (folder / "__init__.py").exists() and (folder.parent / "__init__.py").exists():
        folder = folder.parent
    return next(filter(_is_marked, chain), folder)


def repository_of(root: Path) -> Path:
    """The top of the git repository around a project, or else the project's own."""
    home, chain = _home(), (root, *root.parents)
    above = takewhile(lambda each: each != home and each.name not in INSTALL_FOLDERS, chain)
    return next((each for each in above if (each / ".git").exists()), root)


def _home() -> Path:
    return Path(os.path.expanduser("~"))  # noqa: PTH111 (`Path.home` raises where there is none)


def _is_marked(folder: Path) -> bool:
    return any(os.path.exists(f"{folder}{os.sep}{name}") for name in _PROJECT_MARKERS)  # noqa: PTH110


def importers_of(
    given: Collection[Path], others: Collection[Path], settings: Settings
) -> list[Path]:
    sources = (try_source(path) for path in (*given, *others))
    files = {source.path: _File(source.path, source.text) for source in sources if source}
    for path in files.keys() & set(given):
        files[path].names = {name for names, _ in files[path].blocks for name in names}
    finder = ImportFinder(settings.root, settings.python_path)
    changed = [file for file in files.values() if file.names]
    while changed:
        reach = _Reach(changed, finder)
        changed = [file for file in files.values() if _spread(file, reach, settings)]
    return [path for path in others if path in files and files[path].affected]


class _Reach:
    """What the files that changed in the last round offer to those that import them."""

    def __init__(self, changed: list[_File], finder: ImportFinder) -> None:
        self._finder = finder
        self._offers = {file.path: set(file.names) for file in changed}
        self._names = set().union(*self._offers.values())
        self._stems = {part for path in self._offers for part in path.with_suffix("").parts}

    def words_for(self, file: _File) -> Iterator[tuple[str, bool]]:
        """The words that reach those files from this one, and whether it passes each on."""
        for level, module, name, local in file.imports:
            last = module.rpartition(".")[2]
            if name in self._names or (name == "*" and (last in self._stems or not last)):
                source, _ = self._finder.find(file.path, module, level)
                offered = self._offers.get(source, set()) if source else set()
                if name == "*" or name in offered:
                    yield from ((word, True) for word in (offered if name == "*" else [local]))
            if (name or last) in self._stems:
                dotted = ".".join(filter(None, (module, name)))
                source, _ = self._finder.find(file.path, dotted, level)
                if source is not None:
                    yield from ((word, False) for word in self._offered_under(source))

    def _offered_under(self, source: Path) -> set[str]:
        folder = source.parent if source.name == "__init__.py" else source
        under = (names for path, names in self._offers.items() if path.is_relative_to(folder))
        return {f".{name}" for names in under for name in names}


def _spread(file: _File, reach: _Reach, settings: Settings) -> bool:
    """Returns whether the file now offers more names than before."""
    reached = dict(reach.words_for(file))
    before = len(file.names)
    file.names.update(word for word, passed_on in reached.items() if passed_on)
    pending = {word for word in reached if word in file.text}
    while pending:
        words = (re.escape(word) if word[0] == "." else rf"\b{word}" for word in pending)
        mention = re.compile(rf"(?:{'|'.join(words)})\b")
        hit = [(names, text) for names, text in file.blocks if any(w in text for w in pending)]
        hit = [(names, text) for names, text in hit if mention.search(text)]
        file.affected |= any(_starts_analysis(names, text, settings) for names, text in hit)
        pending = {name for names, _ in hit for name in names} - file.names
        file.names |= pending
    return len(file.names) > before


def _starts_analysis(names: set[str], text: str, settings: Settings) -> bool:
    is_factory = bool(re.match(r"def \w+\(\s*\)", text))
    is_entry = not names.isdisjoint(settings.entry_points)
    return is_factory or is_entry or bool(_STARTS_ANALYSIS.search(text))
