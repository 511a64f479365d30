"""Turns an edited file into the lines with which a script edits its functions in memory."""

import ast
import builtins
import gc
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from textwrap import indent
from types import CodeType
from typing import Any, NamedTuple

from tslint import locate
from tslint.core.finding import Span
from tslint.core.source import decode_source
from tslint.dynamic.bench.bench import Bench
from tslint.dynamic.curing.plan import wrapping
from tslint.dynamic.records.results import Fault
from tslint.dynamic.records.workarounds import Workaround
from tslint.dynamic.targets.recipes import quoted
from tslint.fix.edited_lines import former_lines

_EDITED = '''\
def edited(file, name, *changes):
    """Runs a function with pieces of its text replaced. Its file stays as it is."""
    swaps = []
    for function in gc.get_objects():  # A decorator may have hidden it.
        if type(function) is FunctionType and function.__qualname__ == name:
            old = function.__code__
            if old.co_filename.endswith(file) and (new := edited_code(old, changes)):
                swaps.append((function, old, new))
    assert swaps, f"{name} in {file} has changed since this script was made"

    @contextmanager
    def swapped():
        try:
            for function, _, new in swaps:
                function.__code__ = new
            yield
        finally:
            for function, old, _ in swaps:
                function.__code__ = old

    return swapped()


def edited_code(old, changes):
    lines, start = linecache.getlines(old.co_filename), old.co_firstlineno - 1
    end = start + len(inspect.getblock(lines[start:]))
    text = "".join(lines[start:end])
    for before, after in changes:
        if before not in text:
            return None
        text = text.replace(before, after, 1)
    lines = [*lines[:start], text, *lines[end:]]
    codes = [compile("".join(lines), old.co_filename, "exec", dont_inherit=True)]
    for code in codes:
        if (code.co_name, code.co_firstlineno) == (old.co_name, old.co_firstlineno):
            return code
        codes += filter(inspect.iscode, code.co_consts)'''
_IMPORTS = frozenset(
    {"import gc", "import inspect", "import linecache"}
    | {"from contextlib import contextmanager", "from types import FunctionType"}
)


class _Function(NamedTuple):
    """A function or method that is in no other function."""

    name: str
    """With its classes, as in `Net.forward`."""
    node: ast.FunctionDef
    lines: Sequence[str]
    """From its first decorator to its end."""

    @property
    def first_line(self) -> int:
        return _first_line(self.node)


def edited_functions(bench: Bench, path: Path, data: bytes) -> list[Workaround]:
    """A workaround for each changed function. Empty if anything else has changed too."""
    old_lines, new_lines = locate.source_lines(path), decode_source(path, data).lines
    old, new = (ast.parse("\n".join(lines)) for lines in (old_lines, new_lines))
    known = {getattr(each, "name", None) or ast.dump(each) for each in old.body}
    added = [
        each
        for each in new.body
        if isinstance(each, ast.FunctionDef | ast.Import | ast.ImportFrom)
        if (getattr(each, "name", None) or ast.dump(each)) not in known
    ]
    new.body = [each for each in new.body if each not in added]
    pairs = list(zip(_functions(old, old_lines), _functions(new, new_lines), strict=False))
    changed = [(before, after) for before, after in pairs if before.lines != after.lines]
    workarounds = []
    for before, after in changed:
        lines = _with_additions(after, added, new_lines)
        needs_source = ".jit.script" in _joined(lines) and ".jit.script" not in _joined(
            before.lines
        )
        if before.node.name == "__init__" or needs_source:
            return []
        changes = (line for pair in _changes(before.lines, lines) for line in _pair(*pair))
        names = f"    {quoted(path.name)},\n    {quoted(before.name)},"
        statement = wrapping(bench, "\n".join(["edited(", names, *changes, ")"]))
        summary = f"edits `{before.name}`"
        workarounds.append(Workaround(summary, (*statement.split("\n"),), (_EDITED,), _IMPORTS))
    for before, after in pairs:
        before.node.body = after.node.body
    return workarounds if ast.dump(old) == ast.dump(new) else []


def _functions(node: ast.AST, lines: Sequence[str], prefix: str = "") -> Iterator[_Function]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.FunctionDef):
            function = _Function(prefix + child.name, child, ())
            yield function._replace(lines=lines[function.first_line - 1 : child.end_lineno])
        elif isinstance(child, ast.stmt | ast.ExceptHandler):
            inner = f"{prefix}{child.name}." if isinstance(child, ast.ClassDef) else prefix
            yield from _functions(child, lines, inner)


def _with_additions(
    function: _Function, added: Sequence[ast.stmt], file: Sequence[str]
) -> list[str]:
    """Its lines, which begin with the new imports and helpers that it needs."""
    needed: list[ast.AST] = [function.node]
    for user in needed:
        names = {each.id for each in ast.walk(user) if isinstance(each, ast.Name)}
        needed += [each for each in added if each not in needed and names & _bound_by(each)]
    body = function.node.body
    first = body[1] if ast.get_docstring(function.node) and body[1:] else body[0]
    margin, start = file[first.lineno - 1][: first.col_offset], first.lineno - function.first_line
    additions = [
        indent(line, margin)
        for each in added
        if each in needed
        for line in file[_first_line(each) - 1 : each.end_lineno]
    ]
    return [*function.lines[:start], *additions, *function.lines[start:]]


def _first_line(statement: ast.stmt) -> int:
    return min(each.lineno for each in (statement, *getattr(statement, "decorator_list", ())))


def _bound_by(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef):
        return {statement.name}
    aliases = (each for each in ast.walk(statement) if isinstance(each, ast.alias))
    return {each.asname or each.name.partition(".")[0] for each in aliases}


def _changes(old: Sequence[str], new: Sequence[str]) -> Iterator[tuple[list[str], list[str]]]:
    """Lines and what replaces them, last first, with enough lines above to be the first match."""
    text = _joined(old)
    for kind, start, end, new_start, new_end in reversed(
        SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    ):
        if kind == "equal":
            continue
        top = start - (start == end)
        while text.find(_joined(old[top:end])) != len(_joined(old[:top])):
            top -= 1
        yield list(old[top:end]), [*old[top:start], *new[new_start:new_end]]


def _joined(lines: Sequence[str]) -> str:
    return "".join(f"{line}\n" for line in lines)


def _pair(old: Sequence[str], new: Sequence[str]) -> Iterator[str]:
    yield "    ("
    for lines in (old, new):
        *firsts, last = [quoted(f"{line}\n") for line in lines] or ['""']
        yield from (f"        {each}" for each in (*firsts, f"{last},"))
    yield "    ),"


class EditedFiles:
    """Keeps the text of each edited function in a file, so that faults can be placed in it."""

    def __init__(self, folder: Path) -> None:
        gc.unfreeze()  # The lines look for functions, which may have been made before the fork.
        self._folder = folder
        self._originals: dict[Path, Path] = {}

    def compile(self, text: str, file: str, mode: str, **options: Any) -> CodeType:
        """Takes the place of Python's `compile` in the script's lines."""
        data = text.encode(decode_source(Path(file), Path(file).read_bytes()).encoding)
        copy = self._folder / hashlib.sha256(data).hexdigest()[:16] / Path(file).name
        copy.parent.mkdir(exist_ok=True)
        copy.write_bytes(data)
        self._originals[locate.resolved(copy)] = locate.resolved(file)
        code: CodeType = builtins.compile(text, str(copy), mode, **options)
        return code

    def in_originals(self, fault: Fault) -> Fault:
        """The fault at the lines on disk. One in an added helper moves to the helper's call."""
        stack = [fault.span, *fault.callers]
        while stack[1:] and stack[0].path == stack[1].path and self._is_new(stack[0]):
            del stack[0]
        span, *callers = map(self._original, stack)
        related = tuple(replace(each, span=self._original(each.span)) for each in fault.related)
        return replace(fault, span=span, callers=tuple(callers), related=related)

    def statement_on_disk(self, span: Span) -> tuple[Path, int]:
        return locate.statement_key(self._original(span))

    def _is_new(self, span: Span) -> bool:
        old = self._original(span)
        return locate.source_line(span.path, span.line) != locate.source_line(old.path, old.line)

    def _original(self, span: Span) -> Span:
        if (path := self._originals.get(span.path)) is None:
            return span
        line = former_lines(path, {}, {path: span.path.read_bytes()})[span.line]
        lines = locate.source_lines(span.path)[span.line - 1 : span.end_line]
        if locate.source_lines(path)[line - 1 : line - 1 + len(lines)] != lines:
            return locate.span_at(path, line)
        return replace(span, path=path, line=line, end_line=line + len(lines) - 1)
