"""Errors that reach the user as a message, never as a traceback."""

from collections.abc import Iterable


class UsageError(ValueError):
    """A flag, setting or path is wrong. The message names the cause and the cure."""


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    """`did you mean ...?` where a known word is close."""
    from difflib import get_close_matches

    by_folded = {choice.lower(): choice for choice in known}
    close = get_close_matches(word.lower().replace("_", "-"), by_folded, n=1)
    return f"did you mean `{by_folded[close[0]]}`?" if close else otherwise
