"""Searches code without parsing it, in such a way that no comment or docstring counts."""

import re
from functools import lru_cache

# As each choice starts with a literal, `re` skips quickly over the code between.
_PROSE = re.compile(
    "|".join(
        [
            *(rf"{quote * 3}.*?{quote * 3}" for quote in "\"'"),
            *(rf"{quote}(?:\\.|[^\\\n])*?{quote}" for quote in "\"'"),
            r"#[^\n]*",
        ]
    ),
    re.DOTALL,
)


def code_in(text: str) -> str:
    """Without comments and strings, except a string that is one name, as in `__all__`."""
    return _PROSE.sub(_if_a_name, text)


def _if_a_name(found: re.Match[str]) -> str:
    return found[0] if found[0][0] != "#" and found[0][1:-1].isidentifier() else ""


def lines_naming(text: str, name: str) -> list[str]:
    lines = (line for line in _lines_of_code(text) if name in line) if name in text else ()
    return [line for line in lines if re.search(rf"\b{name}\b", line)]


@lru_cache(maxsize=2)
def _lines_of_code(text: str) -> list[str]:
    return code_in(text).split("\n")
