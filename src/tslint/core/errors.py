"""Errors that reach the user as a message, never as a traceback."""


class UsageError(ValueError):
    """A flag, setting or path is wrong. The message names the cause and the cure."""
