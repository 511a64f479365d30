"""Keeps what came from the user's files from acting on a terminal or a CI runner."""

import re

# Control characters, line separators, bidirectional overrides and undecodable bytes.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_CI_MARK = re.compile(r"##(?=(?:vso)?\[)")


def inert(text: str) -> str:
    """One line that a terminal or a CI runner shows and does not obey."""
    if not text.isprintable():
        text = _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)
    return _CI_MARK.sub(r"##\\", text) if "##" in text else text
