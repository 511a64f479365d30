"""From frames, tracebacks and stack texts to places in the user's source. Imports no torch."""

import ast
import dis
import os
import re
import sysconfig
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from types import CodeType, FrameType
from typing import NamedTuple

from tslint.core.finding import Span
from tslint.core.source import Source, UnreadableSourceError, read_source
from tslint.dynamic.positions import position_of

_OWN = str(Path(__file__).parent.parent) + os.sep
_STANDARD_LIBRARY = sysconfig.get_path("stdlib") + os.sep
_INSTALLED = re.compile(r"[/\\](?:site|dist)-packages[/\\]([^/\\]+)")
_MACHINERY = frozenset({"torch", "numpy", "onnx", "onnxscript", "onnx_ir", "sympy"})
_STACK_LINE = re.compile(r'File "([^"\n]+)", line (\d+)|^(\S[^\n]*?)\((\d+)\): \S+$', re.MULTILINE)
_LONGEST_SUMMARY = 240
_CACHE, _PRECALL = dis.opmap.get("CACHE"), dis.opmap.get("PRECALL")


@cache
def is_user_file(path: str | Path) -> bool:
    """Whether a fault can be blamed on this file: a library's can, torch's or ours cannot."""
    name = str(path)
    if name.startswith(("<", _OWN)):
        return False
    if package := _INSTALLED.search(name):
        return package[1] not in _MACHINERY
    return not name.startswith(_STANDARD_LIBRARY) and Path(name).is_file()


def is_own_file(path: str) -> bool:
    return path.startswith(_OWN)


def is_installed(path: str | Path) -> bool:
    return _INSTALLED.search(str(path)) is not None


class Site(NamedTuple):
    """One instruction of the user's code."""

    code: CodeType
    offset: int
    line: int

    @classmethod
    def of(cls, frame: FrameType) -> "Site":
        code, offset = frame.f_code, frame.f_lasti
        # Once code is hot, the interpreter reports the same call at a neighbouring offset.
        instructions = code.co_code
        while offset > 0 and instructions[offset] == _CACHE:
            offset -= 2
        if instructions[offset] == _PRECALL:
            offset += 2
            while instructions[offset] == _CACHE:
                offset += 2
        return cls(code, offset, frame.f_lineno or code.co_firstlineno)

    @property
    def span(self) -> Span:
        whole = span_at(self.code.co_filename, self.line)
        position = position_of(self.code, self.offset, self.line, lambda: _nodes(whole.path))
        line, end_line, start, end = position or (None,) * 4
        if line != self.line or start is None or end is None:
            return whole
        text = source_line(whole.path, line).encode()
        column = len(text[:start].decode(errors="ignore")) + 1
        end_column = len(text[:end].decode(errors="ignore")) + 1
        if end_line != line:
            end_column = whole.end_column
        return Span(whole.path, line, column, line, end_column) if column < end_column else whole


def user_frames(frame: FrameType | None, outermost: FrameType | None = None) -> Iterator[FrameType]:
    """The user's frames from `frame` outwards, stopping before `outermost`."""
    while frame is not None and frame is not outermost:
        if is_user_file(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def error_stack(error: BaseException) -> tuple[Span, ...]:
    """The user's lines in the error's traceback, innermost first."""
    sites = []
    entry = error.__traceback__
    while entry is not None:
        if is_user_file(entry.tb_frame.f_code.co_filename):
            sites.append(Site(entry.tb_frame.f_code, entry.tb_lasti, entry.tb_lineno))
        entry = entry.tb_next
    return tuple(site.span for site in reversed(sites))


def text_lines(text: str) -> Iterator[tuple[str, int]]:
    """The user's files and lines in a printed traceback or a traced node's stack."""
    for match in _STACK_LINE.finditer(text):
        name = match[1] or match[3]
        if is_user_file(name):
            yield name, int(match[2] or match[4])


def text_stack(text: str) -> tuple[Span, ...]:
    return tuple(span_at(name, line) for name, line in text_lines(text))


def summary(error: BaseException) -> str:
    """One line that says what went wrong."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if lines and "TorchScript" in lines[0] and "Error: " in lines[-1]:
        text = lines[-1]
    else:
        text = type(error).__name__ + (f": {lines[0]}" if lines else "")
    return text if len(text) <= _LONGEST_SUMMARY else text[: _LONGEST_SUMMARY - 3] + "..."


@cache
def resolved(path: str | Path) -> Path:
    return Path(path).resolve()


def span_at(path: str | Path, line: int) -> Span:
    """A whole line, without its indentation."""
    text = source_line(resolved(path), line).rstrip()
    column = len(text) - len(text.lstrip()) + 1
    return Span(resolved(path), line, column, line, max(len(text), column) + 1)


def source_line(path: Path, line: int) -> str:
    lines = _source(path).lines
    return lines[line - 1] if 0 < line <= len(lines) else ""


def statement_at(span: Span) -> ast.stmt | None:
    """The innermost statement on the span's first line."""
    return _statements(resolved(span.path)).get(span.line)


def statement_key(span: Span) -> tuple[Path, int]:
    """Equal for two spans of one statement."""
    statement = statement_at(span)
    return resolved(span.path), statement.lineno if statement else span.line


def only_checks(span: Span) -> bool:
    """Whether the statement's only choice is between going on and raising."""
    match statement_at(span):
        case ast.Assert() | ast.Raise():
            return True
        case ast.If(body=[*_, ast.Raise()]) | ast.If(orelse=[*_, ast.Raise()]):
            return True
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return "assert" in name
    return False


def is_deliberate(error: Exception) -> bool:
    """Whether the model's own check raised it."""
    statements = map(statement_at, error_stack(error)[:1])
    return isinstance(error, AssertionError) or any(isinstance(s, ast.Raise) for s in statements)


def definition_of(name: str, root: Path) -> Span | None:
    """Where `file.py:build(...)` is defined, for a model made only of torch's own layers."""
    match = re.match(r"(.+?\.py):(\w+)", name)
    for statement in syntax_tree(resolved(root / match[1])).body if match else ():
        names = [getattr(node, "id", None) for node in getattr(statement, "targets", ())]
        if match and match[2] in (getattr(statement, "name", None), *names):
            return span_at(root / match[1], statement.lineno)
    return None


def overlap(one: Span, other: Span) -> bool:
    starts = max((one.line, one.column), (other.line, other.column))
    return starts < min((one.end_line, one.end_column), (other.end_line, other.end_column))


def syntax_tree(path: Path) -> ast.Module:
    try:
        return ast.parse(_source(path).text)
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


@cache
def _nodes(path: Path) -> list[ast.AST]:
    return list(ast.walk(syntax_tree(path)))


def forget_sources() -> None:
    """Files may have been edited since the last run in this process."""
    for cached in (_source, _nodes, _statements, resolved, is_user_file):
        cached.cache_clear()


@lru_cache(maxsize=256)
def _source(path: Path) -> Source:
    try:
        return read_source(path)
    except UnreadableSourceError:
        return Source(path, "")


@lru_cache(maxsize=256)
def _statements(path: Path) -> dict[int, ast.stmt]:
    by_line: dict[int, ast.stmt] = {}
    for node in ast.walk(syntax_tree(path)):  # Breadth first, so inner statements win.
        if isinstance(node, ast.stmt):
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            by_line.update(dict.fromkeys(lines, node))
    return by_line
