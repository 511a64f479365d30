"""Compares versions of torch without importing it."""

import re

OLDEST_TORCH = "2.1"
NEWEST_TORCH = "2.16"
"""The latest release that the tests have run on."""


def release(version: str) -> tuple[int, ...]:
    """The major and minor number, so that a vendor's `2.1.0a0+b5021ba` counts as 2.1."""
    return tuple(int(number) for number in re.findall(r"\d{1,9}", version)[:2])


def too_old(installed: str, oldest: str, needed_by: str) -> str | None:
    if release(installed) >= release(oldest):
        return None
    return f"{needed_by} needs torch {oldest} or later, and this is {installed}; upgrade torch"


def installed_torch() -> str | None:
    from importlib import metadata

    try:
        return metadata.version("torch")
    except metadata.PackageNotFoundError:
        return None
