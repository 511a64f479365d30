"""Summaries and cause chains of the exceptions that a model or torch raises."""

import ast
from traceback import clear_frames, walk_tb

from tslint.locate import error_stack, statement_at

_LONGEST_SUMMARY = 240


def summary(error: BaseException) -> str:
    """One line that says what went wrong."""
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    if lines and "TorchScript" in lines[0] and "Error: " in lines[-1]:
        text = lines[-1]
    else:
        text = type(error).__name__ + (f": {lines[0]}" if lines else "")
    return text if len(text) <= _LONGEST_SUMMARY else text[: _LONGEST_SUMMARY - 3] + "..."


def is_deliberate(error: Exception) -> bool:
    """Whether the error came from an `assert` or `raise` in the model's own code."""
    statements = map(statement_at, error_stack(error)[:1])
    return isinstance(error, AssertionError) or any(isinstance(s, ast.Raise) for s in statements)


def first_line(message: object) -> str:
    """The line of one of torch's errors that says what went wrong."""
    lines = [line.strip() for line in str(message).splitlines() if line.strip()]
    if not lines:
        return type(message).__name__
    if "failed in the TorchScript interpreter" in lines[0]:
        raised = (line for line in reversed(lines) if line.split(": ")[0].endswith("Error"))
        return next(raised, lines[-1])[:200].removeprefix("RuntimeError: ")
    return lines[0][:200].rstrip(":")


def chain_of(error: BaseException) -> list[BaseException]:
    """The error and the errors that it was raised from, starting at the root cause."""
    chain = [error]
    while chain[0].__cause__ and chain[0].__cause__ not in chain:
        chain.insert(0, chain[0].__cause__)
    return chain


def release_frames(error: BaseException) -> None:
    """Empties the frames of an error that is kept, as they hold every activation."""
    for link in chain_of(error):
        clear_frames(link.__traceback__)
        for frame, _ in walk_tb(link.__traceback__):
            _ = frame.f_locals  # A trace function leaves a copy there, which reading renews.
