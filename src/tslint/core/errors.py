"""Errors that reach the user as a message, never as a traceback."""

import os
from collections.abc import Iterable
from pathlib import Path


class UsageError(ValueError):
    """A flag, setting or path is wrong. The message names the cause and the cure."""


def suggestion(word: str, known: Iterable[str], otherwise: str) -> str:
    """`did you mean ...?` where a known word is close."""
    from difflib import get_close_matches

    by_folded = {choice.lower().replace("_", "-"): choice for choice in known}
    close = get_close_matches(word.lower().replace("_", "-"), by_folded, n=1)
    return f"did you mean `{by_folded[close[0]]}`?" if close else otherwise


def internal_error(where: str, error: BaseException) -> str:
    """One line for the user. With TSLINT_TRACEBACK set, the traceback goes to standard error."""
    import traceback

    if os.environ.get("TSLINT_TRACEBACK"):
        traceback.print_exception(error)
    frame = traceback.extract_tb(error.__traceback__)[-1]
    return (
        f"internal error in {where}: {type(error).__name__}: {error} "
        f"({Path(frame.filename).name}:{frame.lineno}); "
        "please report it, with the output under TSLINT_TRACEBACK=1"
    )
