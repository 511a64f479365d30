"""The `.gitignore` rules in force in a folder."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from tslint.core.file_names import as_listed

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec

# git judges each entry alone and never enters an ignored folder, whereas pathspec lets a pattern
# that names a folder decide for all within it, so that `!*/` would allow every file. A last part,
# added to both the pattern and the path, holds each pattern to the entry itself.
_FILE, _FOLDER, _EITHER = "/.git.f", "/.git.d", "/.git.[fd]"
_TRAILING_SPACES = re.compile(r"(\\.)| +$")
_CLASSES = {  # pathspec does not know these.
    "[:alnum:]": "a-zA-Z0-9",
    "[:alpha:]": "a-zA-Z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:upper:]": "A-Z",
    "[:xdigit:]": "a-fA-F0-9",
}


@dataclass(frozen=True)
class GitIgnore:
    layers: tuple[tuple[int, "GitIgnoreSpec"], ...] = ()
    """Innermost first, each with the length of the prefix that its folder takes in a path."""

    @classmethod
    def of_repository(cls, top: Path) -> "GitIgnore":
        """The rules that hold before any `.gitignore` is read."""
        return cls()._with_file(top / ".git/info/exclude", top)

    @classmethod
    def above(cls, folder: Path, root: Path) -> "GitIgnore":
        """The rules of the folders around this one, up to the repository's top or else `root`.

        There are none if they would hide the folder itself, because the user asked for it.
        """
        chain = [folder, *folder.parents]
        top = next((n for n, each in enumerate(chain) if os.path.lexists(each / ".git")), None)
        if top is None:
            top = chain.index(root) if root in chain else 0
        rules = cls.of_repository(chain[top])
        for depth in range(top, 0, -1):
            rules = rules.reading(chain[depth])
            if rules.ignores(str(chain[depth - 1]), is_folder=True):
                return cls()
        return rules

    def reading(self, folder: Path) -> "GitIgnore":
        """These rules, with the folder's own on top. Like git, it does not follow a link."""
        file = folder / ".gitignore"
        is_link = os.path.islink(file)  # noqa: PTH114 (`Path.is_symlink` may raise)
        return self if is_link else self._with_file(file, folder)

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        """Whether git passes over this entry, of a folder that it has entered."""
        for prefix, spec in self.layers:
            verdict = spec.check_file(path[prefix:] + (_FOLDER if is_folder else _FILE)).include
            if verdict is not None:
                return verdict
        return False

    def _with_file(self, file: Path, folder: Path) -> "GitIgnore":
        text = ""
        with suppress(OSError):
            text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
        patterns = list(filter(None, map(_for_one_entry, as_listed(text).split("\n"))))
        if not patterns:
            return self
        prefix = len(str(folder).rstrip(os.sep)) + 1
        return GitIgnore(((prefix, _parse(patterns)), *self.layers))


def _for_one_entry(line: str) -> str | None:
    line = _TRAILING_SPACES.sub(r"\1", line)
    glob = line.removeprefix("!").removesuffix("/")
    if not glob or line.startswith("#"):
        return None
    glob = "/" + glob.removeprefix("/") if "/" in glob else f"/**/{glob}"
    if glob.endswith("/**"):
        glob += "/*"  # All within the folder, and not the folder.
    for name, members in _CLASSES.items():
        glob = glob.replace(name, members)
    return "!" * line.startswith("!") + glob + (_FOLDER if line.endswith("/") else _EITHER)


def _parse(patterns: list[str]) -> "GitIgnoreSpec":
    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(patterns)
    except (ValueError, re.error):
        # git skips a pattern that it cannot read.
        if len(patterns) == 1:
            return GitIgnoreSpec([])
        return GitIgnoreSpec([each for line in patterns for each in _parse([line]).patterns])
