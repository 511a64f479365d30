"""The lines, statements and expressions of the user's files, each read and parsed once."""

import ast
import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from tslint.core.finding import Span
from tslint.core.source import UnreadableSourceError, read_source
from tslint.locate.files import is_user_file, resolved

_MAX_SOURCE_BYTES = 4 << 20
"""The largest source that is read: a saved model can name any file as its source."""
_KEPT_FILES = 256


def whole_file(path: Path) -> Span:
    return Span(path, 1, 1, 1, 1)


def span_at(path: str | Path, line: int) -> Span:
    """A whole line, without its indentation."""
    text = source_line(resolved(path), line).rstrip()
    column = len(text) - len(text.lstrip()) + 1
    return Span(resolved(path), line, column, line, max(len(text), column) + 1)


def span_of(path: Path, node: ast.expr | ast.stmt | ast.arg) -> Span:
    end_line = node.end_lineno or node.lineno
    start = column_at(path, node.lineno, node.col_offset)
    return Span(path, node.lineno, start, end_line, column_at(path, end_line, node.end_col_offset))


def column_at(path: Path, line: int, byte: int | None) -> int:
    return len(source_line(path, line).encode()[: byte or 0].decode(errors="ignore")) + 1


def source_line(path: Path, line: int) -> str:
    lines = source_lines(path)
    return lines[line - 1] if 0 < line <= len(lines) else ""


def statement_at(span: Span) -> ast.stmt | None:
    """The innermost statement on the span's first line."""
    return _statements(resolved(span.path)).get(span.line)


def statement_key(span: Span) -> tuple[Path, int]:
    """A key that is equal for two spans of one statement."""
    statement = statement_at(span)
    return resolved(span.path), statement.lineno if statement else span.line


def definition_at(path: Path, first_line: int) -> ast.FunctionDef | None:
    """The function that starts on this line, with its decorators, as its code object says."""
    for node in all_nodes(path):
        if isinstance(node, ast.FunctionDef):
            start = node.decorator_list[0] if node.decorator_list else node
            if start.lineno == first_line:
                return node
    return None


def holds_line(node: ast.expr | ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or node.lineno)


def functions_around(span: Span) -> list[ast.FunctionDef]:
    """The functions that hold the span's first line, outermost first."""
    nodes = all_nodes(resolved(span.path))
    return [n for n in nodes if isinstance(n, ast.FunctionDef) and holds_line(n, span.line)]


def last_name(node: ast.AST) -> str:
    """The `b` of `b` or `a.b`. Empty for any other node."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
    return ""


def called_name(node: ast.AST) -> str:
    """The `b` of `b(...)` or `a.b(...)`. Empty for any other node."""
    return last_name(node.func) if isinstance(node, ast.Call) else ""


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


def only_reports(statement: ast.stmt) -> bool:
    """Whether it only raises, asserts or logs."""
    match statement:
        case ast.Expr(value=ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name))):
            return name.startswith(("print", "warn", "info", "debug", "error", "_assert", "_check"))
    return isinstance(statement, ast.Raise | ast.Assert | ast.Pass)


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


@lru_cache(maxsize=_KEPT_FILES)
def source_lines(path: Path) -> list[str]:
    """A file's lines. Empty where this machine has no such source file."""
    with suppress(OSError, UnreadableSourceError):
        if path.is_file() and path.stat().st_size <= _MAX_SOURCE_BYTES:
            return read_source(path).lines
    return []


@lru_cache(maxsize=_KEPT_FILES)
def syntax_tree(path: Path) -> ast.Module:
    try:
        return ast.parse("\n".join(source_lines(path)))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


@lru_cache(maxsize=_KEPT_FILES)
def all_nodes(path: Path) -> list[ast.expr | ast.stmt]:
    """Every expression and statement of a file, each before its parts."""
    return [node for node in ast.walk(syntax_tree(path)) if isinstance(node, ast.expr | ast.stmt)]


@lru_cache(maxsize=_KEPT_FILES)
def nodes_by_end(path: Path) -> dict[tuple[int | None, ...], list[ast.expr | ast.stmt]]:
    """The same nodes, under the line and the byte at which each ends."""
    by_end: dict[tuple[int | None, ...], list[ast.expr | ast.stmt]] = {}
    for node in all_nodes(path):
        by_end.setdefault((node.end_lineno, node.end_col_offset), []).append(node)
    return by_end


def forget_sources() -> None:
    """Empties the caches: files may have been edited since the last run in this process."""
    of_syntax = source_lines, syntax_tree, all_nodes, nodes_by_end, _statements
    for cached in (*of_syntax, resolved, is_user_file):
        cached.cache_clear()


@lru_cache(maxsize=_KEPT_FILES)
def _statements(path: Path) -> dict[int, ast.stmt]:
    by_line: dict[int, ast.stmt] = {}
    for node in all_nodes(path):  # Inner statements come later, and win.
        if isinstance(node, ast.stmt):
            lines = range(node.lineno, (node.end_lineno or node.lineno) + 1)
            by_line.update(dict.fromkeys(lines, node))
    return by_line
