"""Lists of names in messages."""

from collections.abc import Iterable


def first_few(names: Iterable[str], most: int) -> str:
    """Such as `a, b and 3 more`."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
