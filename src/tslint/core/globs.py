"""Path patterns, which mean what they mean to ruff: `*` crosses folders too."""

import os
import re
from functools import cache
from pathlib import Path

_TOKEN = re.compile(r"\*\*/|\*+|\?|\[!?\]?[^\]]*\]|\{[^{}]*\}|.", re.DOTALL)
_WILDCARDS = {"**/": "(?:.*/)?", "?": "."}


def anchored(pattern: str, root: Path) -> str:
    """A bare name stays, to match at any depth. Any other pattern is made absolute."""
    pattern = pattern.replace(os.sep, "/").rstrip("/")
    if "/" not in pattern:
        return pattern
    escaped = re.sub(r"[*?\[{]", r"[\g<0>]", str(root))
    return Path(os.path.normpath(Path(escaped, pattern))).as_posix()


def matches(patterns: tuple[str, ...], path: str) -> bool:
    """Whether one of the anchored patterns names this absolute path."""
    if not patterns:
        return False
    by_name, by_path = _compiled(patterns)
    path = path.replace(os.sep, "/")
    return bool(by_name.fullmatch(path.rpartition("/")[2]) or by_path.fullmatch(path))


def matches_within(patterns: tuple[str, ...], path: Path, root: Path) -> bool:
    """Whether a pattern names this path, or a folder that holds it and does not hold `root`."""
    folders = (folder for folder in path.parents if not root.is_relative_to(folder))
    return bool(patterns) and any(matches(patterns, str(each)) for each in (path, *folders))


@cache
def _compiled(patterns: tuple[str, ...]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    def union(absolute: bool) -> re.Pattern[str]:
        parts = [_translate(pattern) for pattern in patterns if ("/" in pattern) == absolute]
        return re.compile("|".join(parts) or "(?!)", re.DOTALL)

    return union(absolute=False), union(absolute=True)


def _translate(pattern: str) -> str:
    return "".join(map(_translate_token, _TOKEN.findall(pattern)))


def _translate_token(token: str) -> str:
    from fnmatch import translate

    if token in _WILDCARDS:
        return _WILDCARDS[token]
    if token[0] == "*":
        return ".*"
    if len(token) == 1:
        return re.escape(token)
    if token[0] == "{":
        return f"(?:{'|'.join(map(_translate, token[1:-1].split(',')))})"
    return translate(token)[:-2]  # Without its end-of-text anchor.
