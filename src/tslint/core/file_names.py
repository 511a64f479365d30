"""One file's name can be spelled in several ways, by the system and by the locale."""

import os
import sys
import unicodedata


def as_listed(text: str) -> str:
    """A name from a text file, as Python lists it: in an ASCII locale, with its bytes escaped."""
    if sys.getfilesystemencoding() != "ascii":
        return text
    return os.fsdecode(text.encode("utf-8", "surrogateescape"))


def comparable(path: str) -> str:
    """With forward slashes, in one case on Windows, and with the accents that macOS splits off."""
    return unicodedata.normalize("NFC", os.path.normcase(path).replace(os.sep, "/"))
