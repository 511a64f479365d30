"""Comments that hide findings."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from tslint.core.files import CPP_SUFFIXES
from tslint.core.finding import Span
from tslint.core.lexing import Comment, cpp_comments, python_comments
from tslint.core.source import Source

_DIRECTIVE = re.compile(
    r"(?:#|//|/\*)\s*(?:"
    r"tslint\s*:\s*ignore(?P<file>-file)?(?![\w-])(?:\s*\[(?P<rules>[^\]\n]*)\]?)?"
    r"|tslint\s*:\s*(?P<unknown>disable|ignore-|noqa|off\b|skip)[\w=,\[\]-]*"
    r"|(?i:noqa)\s*:\s*(?P<codes>[A-Z]+\d+(?:[,\s]+[A-Z]+\d+)*)"
    r")"
)
_HINT = re.compile(r"tslint\s*:|TSL\d")


@dataclass(frozen=True)
class Suppression:
    """One rule, prefix or name in one comment."""

    selector: str
    span: Span
    lines: range | None
    """None for the whole file."""

    def reaches(self, line: int) -> bool:
        return self.lines is None or line in self.lines


def suppressions_in(source: Source) -> list[Suppression]:
    if b"TSL" not in source.data and b"tslint" not in source.data and source.cells is None:
        return []
    if not _HINT.search(source.text):
        return []
    scan = cpp_comments if source.path.suffix.lower() in CPP_SUFFIXES else python_comments
    return [each for comment in scan(source.text) for each in _read(comment, source)]


def _read(comment: Comment, source: Source) -> Iterator[Suppression]:
    for match in _DIRECTIVE.finditer(comment.text.partition("\n")[0]):
        start, end = (comment.column + offset for offset in match.span())
        span = Span(source.path, comment.line, start, comment.line, end)
        for selector in dict.fromkeys(_selectors(match)):
            yield Suppression(selector, span, None if match["file"] else comment.statement)


def _selectors(match: re.Match[str]) -> list[str]:
    if match["unknown"]:
        return [""]
    if match["codes"]:
        return re.findall(r"\bTSL\d+", match["codes"])
    if match["rules"] is not None:
        return re.findall(r"[^,\s]+", match["rules"]) or [""]
    # `ignore TSL101`, with the brackets forgotten, must not hide every other rule as well.
    named = re.match(r"[\s:=(]*((?:TSL\d+[,\s]*)+)", match.string[match.end() :])
    return re.findall(r"TSL\d+", named[1]) if named else ["ALL"]
