"""Blanks out syntax that LibCST reads and the running Python does not.

The result serves only for the outline. It keeps every line where it was, and functions are
parsed again from the real text.
"""

import re
from collections.abc import Iterator

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from tslint.analysis.source.fragment import walk

_MAX_BRACKETS = 200
_MAX_STATEMENT_OPERATORS = 20_000
_STRINGS = ("FormattedString", "TemplatedString")


def without_newer_syntax(text: str) -> str | None:
    """None where the text is no Python of any version."""
    if _would_exhaust_the_stack(text):
        return None
    try:
        module = cst.parse_module(text)
        ranges = MetadataWrapper(module, unsafe_skip_copy=True).resolve(PositionProvider)
    except (cst.ParserSyntaxError, cst.CSTValidationError, SyntaxError, RecursionError):
        return None
    starts = [0, *(match.end() for match in re.finditer("\n", text))]
    characters = list(text)

    def offsets(place: CodeRange) -> tuple[int, int]:
        return (
            starts[place.start.line - 1] + place.start.column,
            starts[place.end.line - 1] + place.end.column,
        )

    done = 0
    spans = [(offsets(ranges[node]), filler) for node, filler in _newer_nodes(module)]
    for (start, end), filler in sorted(spans, key=lambda item: (item[0][0], -item[0][1])):
        if start >= done and end > start:
            blank = re.sub(r"[^\n]", " ", text[start:end])
            # A backslash keeps the statement whole where the blanked text held line breaks.
            characters[start:end] = [c.replace("\n", "\\\n") for c in filler + blank[1:]]
            done = end
    return re.sub(r"\bexcept(\s*)\*", r"except\1 ", "".join(characters))


def _newer_nodes(module: cst.Module) -> Iterator[tuple[cst.CSTNode, str]]:
    for node in walk(module):
        if isinstance(node, cst.TypeParameters):
            yield node, " "
        elif isinstance(node, cst.TypeAlias) or (isinstance(node, cst.Index) and node.star):
            yield node, "0"
        elif isinstance(node, cst.ConcatenatedString) or type(node).__name__ in _STRINGS:
            yield node, "_"
        elif isinstance(node, cst.Param) and node.annotation and node.star == "*":
            yield node.annotation.annotation, "0"
        elif isinstance(node, cst.ExceptHandler | cst.ExceptStarHandler) and node.type:
            yield node.type, "0"


def _would_exhaust_the_stack(text: str) -> bool:
    """`ast` stops at its first error, so it has not vouched for the depth of the rest."""
    depth = operators = 0
    for mark in re.findall(r"\\\n|[-+*/%@&|^~.()\[\]{}\n]|\b(?:not|if|lambda|and|or)\b", text):
        depth = max(depth + (mark in "([{") - (mark in ")]}"), 0)
        operators = 0 if mark == "\n" and not depth else operators + 1
        if depth > _MAX_BRACKETS or operators > _MAX_STATEMENT_OPERATORS:
            return True
    return text.count("elif") > _MAX_STATEMENT_OPERATORS
