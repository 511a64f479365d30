"""The `.gitignore` rules in force in a folder."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathspec import GitIgnoreSpec


@dataclass(frozen=True)
class GitIgnore:
    layers: tuple[tuple[int, "GitIgnoreSpec"], ...] = ()
    """Innermost first, each with the length of the prefix that its folder takes in a path."""

    @classmethod
    def above(cls, folder: Path, root: Path) -> "GitIgnore":
        """The rules of the folders around this one, up to the repository's top or else `root`.

        There are none if they would hide the folder itself, because the user asked for it.
        """
        chain = [folder, *folder.parents]
        top = next((n for n, each in enumerate(chain) if os.path.lexists(each / ".git")), None)
        if top is None:
            top = chain.index(root) if root in chain else 0
        rules = cls().reading(chain[top], ".git/info/exclude")
        for depth in range(top, 0, -1):
            rules = rules.reading(chain[depth])
            if rules.ignores(str(chain[depth - 1]), is_folder=True):
                return cls()
        return rules

    def reading(self, folder: Path, name: str = ".gitignore") -> "GitIgnore":
        """These rules, with those of one more file on top."""
        file = folder / name
        try:
            text = file.read_text("utf-8-sig", "surrogateescape") if file.is_file() else ""
        except OSError:
            return self
        lines = [line for line in text.split("\n") if line.strip() and not line.startswith("#")]
        if not lines:
            return self
        prefix = len(str(folder).rstrip(os.sep)) + 1
        return GitIgnore(((prefix, _parse(lines)), *self.layers))

    def ignores(self, path: str, *, is_folder: bool) -> bool:
        for prefix, spec in self.layers:
            verdict = spec.check_file(path[prefix:] + "/" * is_folder).include
            if verdict is not None:
                return verdict
        return False


def _parse(lines: list[str]) -> "GitIgnoreSpec":
    import re

    from pathspec import GitIgnoreSpec

    try:
        return GitIgnoreSpec.from_lines(lines)
    except (ValueError, re.error):
        # git skips a pattern that it cannot read.
        if len(lines) == 1:
            return GitIgnoreSpec([])
        return GitIgnoreSpec([each for line in lines for each in _parse([line]).patterns])
