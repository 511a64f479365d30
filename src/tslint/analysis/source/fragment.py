"""One function, statement or expression of a file, parsed with LibCST."""

import dataclasses
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property, lru_cache
from typing import Any
from weakref import WeakValueDictionary

import libcst as cst

from tslint.analysis.source.outline import Region
from tslint.analysis.source.positions import Positions
from tslint.core.finding import Span
from tslint.core.source import Source

_LAYOUT_FIELDS = frozenset(
    """lpar rpar lbracket rbracket lbrace rbrace comma semicolon dot equal colon
    first_colon second_colon leading_lines lines_after_decorators trailing_whitespace
    header footer operator""".split()
)

_VALIDATE = cst.CSTNode.__post_init__


@contextmanager
def without_validation() -> Iterator[None]:
    """LibCST checks each node that it parses, for a fifth of its time. `ast` already has."""
    cst.CSTNode.__post_init__ = tuple  # type: ignore[assignment]  # The cheapest call there is.
    try:
        yield
    finally:
        cst.CSTNode.__post_init__ = _VALIDATE  # type: ignore[method-assign]


_LAYOUT = {
    name: getattr(cst, name)
    for name in "SimpleWhitespace Newline TrailingWhitespace Comma Dot AssignEqual".split()
}
_SHARED_LAYOUT = {name: lru_cache(maxsize=256)(kind) for name, kind in _LAYOUT.items()}


def _parse(text: str) -> cst.Module:
    """Over half of a tree is blanks, commas and dots. Nothing points at those, so like ones are
    made once: LibCST's parser looks up each node's class in its package, by name."""
    vars(cst).update(_SHARED_LAYOUT)
    try:
        return cst.parse_module(text)
    finally:
        vars(cst).update(_LAYOUT)


class _Tree:
    def __init__(self, text: str) -> None:
        self.module = _parse(text)

    @cached_property
    def positions(self) -> Positions:
        # Positions cost more than parsing does, so only a finding asks for them.
        return Positions(self.module)


_trees: "WeakValueDictionary[str, _Tree]" = WeakValueDictionary()


@lru_cache(maxsize=400)
def _tree_of(text: str) -> _Tree:
    """Model code is copied from file to file, so like text shares a tree: in use, or recent."""
    return _trees.get(text) or _trees.setdefault(text, _Tree(text))


class Fragment:
    """Its text follows one line of our own, so that its columns are those of the file."""

    def __init__(self, source: Source, region: Region, text: str) -> None:
        self.source = source
        self.region = region
        self.length = len(text)
        self._tree = _tree_of(text)
        self.module = self._tree.module

    @classmethod
    def of_statement(cls, source: Source, region: Region) -> "Fragment":
        lines = [line.lstrip("\f") for line in source.lines[region.line - 1 : region.end_line]]
        # LibCST refuses a line that holds nothing but a continuation.
        lines = ["" if line.strip() == "\\" else line for line in lines]
        opening = "if 1:" if lines[0][:1].isspace() else ""
        return cls(source, region, "\n".join([opening, *lines, ""]))

    @classmethod
    def of_expression(cls, source: Source, region: Region) -> "Fragment":
        lines = [line.encode() for line in source.lines[region.line - 1 : region.end_line]]
        lines[-1] = lines[-1][: region.end_column]
        margin = len(lines[0][: region.column].decode(errors="ignore"))
        lines[0] = b" " * margin + lines[0][region.column :]
        return cls(source, region, b"\n".join([b"(", *lines, b")\n"]).decode(errors="replace"))

    @cached_property
    def root(self) -> cst.CSTNode:
        first: cst.CSTNode = self.module.body[0]
        indented = self.source.lines[self.region.line - 1].lstrip("\f")[:1].isspace()
        return first.body.body[0] if indented and isinstance(first, cst.If) else first

    def span(self, node: cst.CSTNode) -> Span:
        """Where the node stands, without any parentheses around it."""
        (line, column), (end_line, end_column) = self._tree.positions.of(node)
        shift = self.region.line - 2
        return Span(self.source.path, line + shift, column, end_line + shift, end_column)

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)


@cache
def _child_fields(kind: type) -> tuple[str, ...] | None:
    """None for what is no node. Looked up by type, as `isinstance` on a node is slow."""
    if not issubclass(kind, cst.CSTNode):
        return None
    names = [field.name for field in dataclasses.fields(kind)]
    kept = [name for name in names if name not in _LAYOUT_FIELDS and "whitespace" not in name]
    return () if kind is cst.Name else tuple(reversed(kept))


def walk(root: cst.CSTNode) -> Iterator[cst.CSTNode]:
    """The node and all below it but layout and operators. Far quicker than a visitor."""
    pending: list[Any] = [root]
    while pending:
        node = pending.pop()
        kind: type = type(node)
        if kind is tuple or kind is list:
            pending += node[::-1]
        elif (names := _child_fields(kind)) is not None:
            yield node
            for name in names:
                if child := getattr(node, name):
                    pending.append(child)


def named_parameters(parameters: cst.Parameters) -> list[cst.Param]:
    """All but `*args` and `**kwargs`."""
    return [*parameters.posonly_params, *parameters.params, *parameters.kwonly_params]
