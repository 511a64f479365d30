"""The files of a project, each read and outlined at most once."""

from collections import OrderedDict
from dataclasses import dataclass, field
from pathlib import Path

import libcst as cst

from tslint.analysis.source.fragment import Fragment
from tslint.analysis.source.imports import ImportFinder
from tslint.analysis.source.outline import Outline, Region, outline_of
from tslint.analysis.source.parsing import ParseError, parse
from tslint.core.settings import Settings
from tslint.core.source import Source, UnreadableSourceError, read_source

# Trees are large, and most are needed by one file only: keep the recently used ones.
_KEPT_FRAGMENTS = 1500


@dataclass(eq=False)
class Module:
    source: Source
    outline: Outline = field(default_factory=Outline)
    error: ParseError | UnreadableSourceError | None = None

    @property
    def path(self) -> Path:
        return self.source.path

    def text_of(self, region: Region) -> str:
        return "\n".join(self.source.lines[region.line - 1 : region.end_line])


class Project:
    """Holds syntax only. Meaning is worked out afresh for each file, so order cannot matter."""

    def __init__(self, settings: Settings) -> None:
        self.imports = ImportFinder(settings.root, settings.python_path)
        self._modules: dict[Path, Module] = {}
        self._fragments: OrderedDict[tuple[Module, Region], Fragment | None] = OrderedDict()

    def module(self, path: Path) -> Module:
        if path not in self._modules:
            self._modules[path] = _load(path)
        return self._modules[path]

    def fragment(self, module: Module, region: Region, *, statement: bool) -> Fragment | None:
        """None for the rare code that Python takes and LibCST does not."""
        key = (module, region)
        if key in self._fragments:
            self._fragments.move_to_end(key)
            return self._fragments[key]
        build = Fragment.of_statement if statement else Fragment.of_expression
        try:
            fragment = build(module.source, region)
        except (cst.ParserSyntaxError, cst.CSTValidationError, cst.CSTLogicError, SyntaxError):
            fragment = None
        self._fragments[key] = fragment
        if len(self._fragments) > _KEPT_FRAGMENTS:
            self._fragments.popitem(last=False)
        return fragment


def _load(path: Path) -> Module:
    if not path.suffix and path.is_dir():
        return Module(Source(path, ""))
    try:
        source = read_source(path)
    except UnreadableSourceError as error:
        return Module(Source(path, ""), error=error)
    try:
        return Module(source, outline_of(parse(source.text), source.lines))
    except ParseError as error:
        return Module(source, error=error)
