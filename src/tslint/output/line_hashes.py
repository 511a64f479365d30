"""The mark by which GitHub's code scanning knows an alert again, as its upload action makes it."""

import re
from collections import Counter
from functools import reduce
from pathlib import Path

from tslint.core.files import ARCHIVE_SUFFIXES

_WINDOW = 100
"""How many UTF-16 units from the start of a line count, without blanks."""
_BASE = 37
_END_OF_FILE = 0xFFFF


def line_hashes(path: Path) -> list[str]:
    """The `primaryLocationLineHash` of each line. Empty for a saved model or an unreadable file."""
    try:
        if path.suffix.lower() in ARCHIVE_SUFFIXES or not path.is_file():
            return []
        text = path.read_bytes().decode(errors="replace")
    except OSError:
        return []
    data = re.sub(r"[ \t]", "", re.sub(r"\r\n?", "\n", text)).encode("utf-16-be")
    units = [high << 8 | low for high, low in zip(data[::2], data[1::2], strict=True)]
    starts = [0, *(index for index, unit in enumerate(units, 1) if unit == ord("\n"))]
    units += [_END_OF_FILE, *[0] * _WINDOW]
    seen: Counter[int] = Counter()
    hashes = []
    for start in starts:
        window = units[start : start + _WINDOW]
        value = reduce(lambda total, unit: total * _BASE + unit, window) % 2**64
        seen[value] += 1
        hashes.append(f"{value:x}:{seen[value]}")
    return hashes
