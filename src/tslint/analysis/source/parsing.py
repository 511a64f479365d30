"""Parses a whole file with `ast`, within limits that keep both parsers safe."""

import ast
import warnings
from functools import lru_cache

MAX_NESTING = 1000


class ParseError(Exception):
    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.message, self.line, self.column = message, line, column


class TooDeepError(ParseError):
    def __init__(self, line: int = 1) -> None:
        super().__init__(f"the code is nested more than {MAX_NESTING} levels deep", line)


def parse(text: str) -> ast.Module:
    try:
        return parse_as_written(text)
    except SyntaxError as error:
        from tslint.analysis.source.newer_syntax import without_newer_syntax

        plain = without_newer_syntax(text)
        if plain is not None:
            try:
                return parse_as_written(plain)
            except SyntaxError:
                pass
        raise ParseError(error.msg, error.lineno or 1, max(error.offset or 1, 1)) from None


@lru_cache(maxsize=3)
def parse_as_written(text: str) -> ast.Module:
    """Cached, because the fixes for a file need its tree again."""
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(text)
    except (RecursionError, MemoryError):
        raise TooDeepError from None
    except ValueError as error:
        raise ParseError(str(error)) from None


def check_nesting(statement: ast.stmt, depth: int) -> None:
    level: list[ast.AST] = [statement]
    while level:
        depth += 1
        if depth > MAX_NESTING:
            raise TooDeepError(statement.lineno)
        level = [
            child
            for node in level
            for child in ast.iter_child_nodes(node)
            if not isinstance(child, ast.stmt)
        ]
