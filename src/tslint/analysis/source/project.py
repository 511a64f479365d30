"""The files of a project, each read and outlined at most once."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import libcst as cst

from tslint.analysis.source.fragment import Fragment
from tslint.analysis.source.imports import ImportFinder
from tslint.analysis.source.outline import Outline, Region, outline_of
from tslint.analysis.source.parsing import ParseError, parse
from tslint.core.settings import Settings
from tslint.core.source import Source, UnreadableSourceError, read_source

_PROSE = re.compile(r"""("{3}|'{3}).*?\1|(["'])(\\.|[^\\\n])*?\2|#[^\n]*""", re.DOTALL)


@dataclass(eq=False)
class Module:
    source: Source
    read_error: UnreadableSourceError | None = None

    @cached_property
    def _parsed(self) -> tuple[Outline, ParseError | None]:
        text, first_error = self.source.text, None
        while True:
            try:
                return outline_of(parse(text), self.source.lines), first_error
            except ParseError as error:
                first_error = first_error or error.with_traceback(None)
                rest = self._without_cell(text, error.line)
                if rest == text:
                    return Outline(), first_error
                text = rest

    def _without_cell(self, text: str, line: int) -> str:
        """A notebook's cells run one by one, so a broken one must not hide the others."""
        cell = self.source.cell_at(line)
        if cell is None:
            return text
        lines, start = text.split("\n"), cell.first_line - 1
        lines[start : start + len(cell.lines)] = [""] * len(cell.lines)
        return "\n".join(lines)

    @cached_property
    def outline(self) -> Outline:
        return self._parsed[0]

    @property
    def error(self) -> ParseError | UnreadableSourceError | None:
        return self.read_error or self._parsed[1]

    def fragment(self, region: Region, *, statement: bool) -> Fragment | None:
        """None for the rare code that Python takes and LibCST does not."""
        return _recent_fragment(self, region, statement)

    def may_bind(self, name: str) -> bool:
        """A look at the text that spares the parser most files behind an `import *`."""
        return name in self.source.text or self._has_stars

    @cached_property
    def _has_stars(self) -> bool:
        return bool(re.search(r"import[ \t]*\*", self.source.text))

    @property
    def path(self) -> Path:
        return self.source.path

    def text_of(self, region: Region) -> str:
        return "\n".join(self.source.lines[region.line - 1 : region.end_line])

    def code_of(self, region: Region) -> str:
        """Its text without comments and strings."""
        return _PROSE.sub("", self.text_of(region))


class Project:
    """Holds syntax only. Meaning is worked out afresh for each file, so order cannot matter."""

    def __init__(self, settings: Settings) -> None:
        self.imports = ImportFinder(settings.root, settings.python_path)
        self._modules: dict[Path, Module] = {}

    def module(self, path: Path) -> Module:
        if path not in self._modules:
            self._modules[path] = _load(path)
        return self._modules[path]


_kept: ContextVar[dict[Path, Module] | None] = ContextVar("kept", default=None)


@contextmanager
def syntax_kept(modules: dict[Path, Module]) -> Iterator[None]:
    """For one who lints again and again: a file is parsed anew only if it has changed."""
    token = _kept.set(modules)
    try:
        yield
    finally:
        _kept.reset(token)


@lru_cache(maxsize=3500)
def _recent_fragment(module: Module, region: Region, statement: bool) -> Fragment | None:
    build = Fragment.of_statement if statement else Fragment.of_expression
    try:
        return build(module.source, region)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError):
        return None


def _load(path: Path) -> Module:
    if not path.suffix and path.is_dir():
        return Module(Source(path, ""))
    try:
        source = read_source(path)
    except UnreadableSourceError as error:
        return Module(Source(path, ""), error)
    if (kept := _kept.get()) is None:
        return Module(source)
    if path not in kept or kept[path].source.data != source.data:
        kept[path] = Module(source)
    return kept[path]
