"""A file's bytes after some edits, checked for anything that would be lost."""

import codecs
from collections import Counter
from collections.abc import Sequence

from tslint.analysis.source.parsing import ParseError, parse_as_written
from tslint.core.finding import Edit
from tslint.core.lexing import python_comments
from tslint.core.source import Source, UnreadableSourceError, decode_source
from tslint.fix.edits import UnfixableError, apply_edits
from tslint.fix.notebooks import edit_notebook


def edited_source(source: Source, edits: Sequence[Edit]) -> Source:
    """Raises UnfixableError unless the result parses and keeps every comment."""
    stored = source.data.decode(source.encoding)
    if stored.encode(source.encoding) != source.data:
        raise UnfixableError(f"saving the file as {source.encoding} would change other bytes")
    notebook = source.cells is not None
    edited = edit_notebook(stored, source, edits) if notebook else apply_edits(stored, edits)
    try:
        result = decode_source(source.path, edited.encode(source.encoding))
    except (UnicodeError, UnreadableSourceError):
        raise UnfixableError(f"the result cannot be saved as {source.encoding}") from None
    if _codec(result) != _codec(source) or _shebang(result) != _shebang(source):
        raise UnfixableError("it would displace the file's `#!` or encoding line")
    if not _parses(result.text, source.text):
        raise UnfixableError("the result would not parse")
    if _comments(source.text) - _comments(result.text):
        raise UnfixableError("it would remove a comment")
    return result


def _codec(source: Source) -> str:
    return codecs.lookup(source.encoding).name


def _shebang(source: Source) -> bool:
    return source.text.startswith("#!")


def _comments(text: str) -> Counter[str]:
    return Counter(comment.text for comment in python_comments(text))


def _parses(text: str, original: str) -> bool:
    if _python_parses(text):
        return True
    if _python_parses(original):
        return False
    # The file's syntax is newer than this Python. It was linted, so LibCST can read it.
    import libcst

    try:
        libcst.parse_module(text)
    except (libcst.ParserSyntaxError, libcst.CSTValidationError, RecursionError):
        return False
    return True


def _python_parses(text: str) -> bool:
    try:
        parse_as_written(text)  # The next lint of this text finds its tree in the cache.
    except (SyntaxError, ParseError):
        return False
    return True
