"""The generated code of a TorchScript archive, which has Python's syntax."""

import ast
import keyword
import re
import warnings
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from tslint.audit.archive.container import MIB, Container, UnreadableArchiveError, beyond_limits
from tslint.audit.archive.contents import NodeOrigin
from tslint.audit.archive.debug_info import DebugInfo

_MAX_CODE = 16 * MIB
_KEYWORDS = "|".join(keyword.kwlist).encode()
# TorchScript saves a submodule or a package that is called `in` or `from` as it is.
_KEYWORD_AS_NAME = re.compile(rb"(?<=\w\.)(%s)\b|(?<=\n  )(%s)(?= : )" % (_KEYWORDS, _KEYWORDS))


def usable_name(name: str) -> str:
    """What an attribute is called in the parsed code. Its length, and so each offset, stays."""
    return f"{name[:-1]}_" if keyword.iskeyword(name) else name


class CodeFile:
    def __init__(self, container: Container, member: str) -> None:
        self._container = container
        self._member = member
        self.text = container.read(member)

    @cached_property
    def definitions(self) -> dict[str, ast.ClassDef | ast.FunctionDef]:
        try:
            try:
                tree = _parse(self.text)
            except SyntaxError:
                tree = _parse(_KEYWORD_AS_NAME.sub(_renamed, self.text))
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            raise UnreadableArchiveError(
                f"holds code that does not parse, in {self._member!r}",
                "unless the file is damaged, rename the module or argument that is not valid there",
            ) from error
        kinds = (ast.ClassDef, ast.FunctionDef)
        return {node.name: node for node in tree.body if isinstance(node, kinds)}

    def offset_after(self, node: ast.expr) -> int:
        return self._line_starts[(node.end_lineno or 1) - 1] + (node.end_col_offset or 0)

    def origin(self, offset: int) -> NodeOrigin | None:
        return self._debug_info.origin(offset) if self._debug_info else None

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *accumulate(map(len, self.text.splitlines(keepends=True)))]

    @cached_property
    def _debug_info(self) -> DebugInfo | None:
        member = f"{self._member}.debug_pkl"
        return DebugInfo(self._container.read(member)) if member in self._container else None


def _parse(text: bytes) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def _renamed(match: re.Match[bytes]) -> bytes:
    return usable_name(match[0].decode()).encode()


@dataclass(frozen=True)
class Definition:
    file: CodeFile
    node: ast.ClassDef | ast.FunctionDef

    @cached_property
    def methods(self) -> dict[str, ast.FunctionDef]:
        return {node.name: node for node in self.node.body if isinstance(node, ast.FunctionDef)}


class Code:
    def __init__(self, container: Container) -> None:
        members = container.names("code/", ".py")
        if sum(map(container.size, members)) > _MAX_CODE:
            raise beyond_limits(f"it holds over {_MAX_CODE // MIB} MiB of code")
        self.files = {
            _usable_path(member[len("code/") : -len(".py")].replace("/", ".")): CodeFile(
                container, member
            )
            for member in members
        }
        self._found: dict[str, Definition | None] = {}

    def find(self, qualified_name: str) -> Definition | None:
        if qualified_name not in self._found:
            module, _, name = _usable_path(qualified_name).rpartition(".")
            file = self.files.get(module)
            node = file.definitions.get(name) if file else None
            self._found[qualified_name] = Definition(file, node) if file and node else None
        return self._found[qualified_name]


def _usable_path(dotted: str) -> str:
    return ".".join(map(usable_name, dotted.split(".")))
