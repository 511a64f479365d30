"""Path patterns, which mean what they mean to ruff: `fnmatch`'s, with `{a,b}` and `**/` too."""

import fnmatch
import os
import re
from functools import cache
from itertools import product
from pathlib import Path

from tslint.core.file_names import as_listed, comparable

# A set is matched too, because braces and stars within it are plain characters.
_SET_OR_CHOICE = re.compile(r"(\[!?\]?[^\]]*\]|(?<!\*)\*\*/|\{[^{}]*\})")


def anchored(pattern: str, root: Path) -> str:
    """A bare name stays, to match at any depth. Any other pattern is made absolute."""
    pattern = as_listed(pattern).replace(os.sep, "/").rstrip("/")
    if "/" not in pattern:
        return pattern
    escaped = re.sub(r"[*?\[{]", r"[\g<0>]", str(root))
    return Path(os.path.normpath(Path(escaped, pattern))).as_posix()


def matches(patterns: tuple[str, ...], path: str) -> bool:
    """Whether one of the anchored patterns names this absolute path."""
    if not patterns:
        return False
    by_name, by_path = _compiled(patterns)
    path = comparable(path)
    return bool(by_name.fullmatch(path.rpartition("/")[2]) or by_path.fullmatch(path))


def matches_within(patterns: tuple[str, ...], path: Path, root: Path) -> bool:
    """Whether a pattern names this path, or a folder that holds it and does not hold `root`."""
    folders = (folder for folder in path.parents if not root.is_relative_to(folder))
    return bool(patterns) and any(matches(patterns, str(each)) for each in (path, *folders))


@cache
def _compiled(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    def union(absolute: bool) -> re.Pattern[str]:
        plain = (
            each
            for pattern in patterns
            if ("/" in pattern) == absolute
            for each in _without_choices(comparable(pattern))
        )
        return re.compile("|".join(map(fnmatch.translate, plain)) or "(?!)")

    return union(absolute=False), union(absolute=True)


def _without_choices(pattern: str) -> list[str]:
    """Every `fnmatch` pattern that it stands for."""
    pieces = [[piece] for piece in _SET_OR_CHOICE.split(pattern)]
    for index, [piece] in list(enumerate(pieces))[1::2]:
        if piece == "**/":
            pieces[index] = ["", "*/"]
        elif piece.startswith("{"):
            pieces[index] = [
                each for one in piece[1:-1].split(",") for each in _without_choices(one)
            ]
    return ["".join(chosen) for chosen in product(*pieces)]
