"""The files of a project, with as much of their syntax as is worth keeping."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import libcst as cst

from tslint.analysis.source.fragment import Fragment
from tslint.analysis.source.imports import ImportFinder
from tslint.analysis.source.kept import kept_syntax
from tslint.analysis.source.outline import Outline, Region, outline_of
from tslint.analysis.source.parsing import ParseError, parse
from tslint.analysis.source.prose import code_in
from tslint.core.settings import Settings
from tslint.core.source import Source, UnreadableSourceError, read_source

# Rough bytes of memory for each character: of a file with its outline, and of a tree.
_TEXT_BYTES, _TREE_BYTES = 6, 30


@dataclass(eq=False)
class Module:
    source: Source
    read_error: UnreadableSourceError | None = None
    earlier: list[Fragment | None] = field(default_factory=list)
    """Of the file before its last edit. Holding them lets unchanged functions keep their trees."""
    fragments: dict[tuple[Region, bool], Fragment | None] = field(default_factory=dict)
    parsed_characters: int = 0
    _code: dict[Region, str] = field(default_factory=dict)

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
        if (region, statement) not in self.fragments:
            fragment = self.fragments[region, statement] = _fragment(self.source, region, statement)
            self.parsed_characters += fragment.length if fragment else 0
        return self.fragments[region, statement]

    @property
    def memory(self) -> int:
        return _TEXT_BYTES * len(self.source.text) + _TREE_BYTES * self.parsed_characters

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
        if region not in self._code:
            self._code[region] = code_in(self.text_of(region))
        return self._code[region]


class Project:
    """Holds syntax only. Meaning is worked out afresh for each file, so order cannot matter."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.imports = ImportFinder(settings.root, settings.python_path)
        self._kept = kept_syntax()
        self._read: set[Path] = set()
        self._in_use: dict[Path, Module] = {}

    def module(self, path: Path) -> Module:
        if (module := self._in_use.get(path)) is None:
            module = self._kept.modules.pop(path, None)
            if module is None or path not in self._read:
                module = _load(path, module)
                self._read.add(path)
            self._in_use[path] = self._kept.modules[path] = module
        return module

    def done_with(self, path: Path) -> None:
        """Call this between files. Until then, a path keeps its `Module`."""
        self._kept.imported.update(self._in_use.keys() - {path})
        self._in_use.clear()
        self._kept.trim()


def _fragment(source: Source, region: Region, statement: bool) -> Fragment | None:
    build = Fragment.of_statement if statement else Fragment.of_expression
    try:
        return build(source, region)
    except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError):
        return None


def _load(path: Path, known: Module | None) -> Module:
    if not path.suffix and path.is_dir():
        return Module(Source(path, ""))
    try:
        source = read_source(path)
    except UnreadableSourceError as error:
        return Module(Source(path, ""), error.with_traceback(None))
    if known is None or known.read_error:
        return Module(source)
    if known.source.data == source.data:
        return known
    return Module(source, earlier=list(known.fragments.values()) or known.earlier)
