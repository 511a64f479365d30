"""Reads a revision's files from git. Nothing is checked out, and the index is left alone."""

import os
import subprocess
from collections.abc import Collection, Iterable
from functools import cached_property
from pathlib import Path

from tslint.core.errors import UsageError

_TEXT_SUFFIXES = (".py", ".ipynb", ".yaml", ".yml", ".json", ".toml", ".cfg", ".ini", ".txt")
"""Code, and the files that configure it. Others may be large, and are read only if used."""


def changed_since(revision: str, folder: Path) -> dict[Path, bytes]:
    """The revision's contents of each text file that has since been changed or deleted."""
    commit = Commit(revision, folder)
    return commit.contents(path for path in commit.touched if path.suffix in _TEXT_SUFFIXES)


class Commit:
    def __init__(self, revision: str, folder: Path) -> None:
        self.top = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\r\n"))
        named = f"{revision}^{{commit}}"
        self._id = (
            _git(self.top, "rev-parse", "--verify", "--end-of-options", named).decode().strip()
        )

    @cached_property
    def files(self) -> dict[Path, str]:
        """Each of its files, with git's name for it."""
        return self._listed("ls-tree", "-r", "-z", "--name-only", self._id)

    @cached_property
    def touched(self) -> dict[Path, str]:
        """Those of its files that may differ now."""
        return self._listed("diff-index", "-z", "--name-only", "--diff-filter=MDT", self._id, "--")

    def contents(self, paths: Iterable[Path]) -> dict[Path, bytes]:
        """Its contents of those of these files that differ now."""
        old = {
            path: self.read(path) for path in paths if path in self.touched and not path.is_dir()
        }
        return {p: data for p, data in old.items() if not (p.is_file() and p.read_bytes() == data)}

    def read(self, path: Path) -> bytes:
        name = self.touched.get(path) or self.files[path]
        return _git(self.top, "cat-file", "--filters", f"{self._id}:{name}")

    def defining(self, classes: Collection[str]) -> list[Path]:
        """Its Python files that may define a class of one of these names."""
        patterns = [word for name in classes for word in ("-e", f"class {name}")]
        search = ("grep", "-l", "-z", "-w", "-F", *patterns, self._id, "--", "*.py", "*.ipynb")
        return list(self._listed(*search, nothing_found=1)) if classes else []

    def _listed(self, *arguments: str, nothing_found: int = 0) -> dict[Path, str]:
        listed = _git(self.top, *arguments, nothing_found=nothing_found).split(b"\0")
        names = (os.fsdecode(each).removeprefix(f"{self._id}:") for each in listed if each)
        return {(self.top / name).resolve(): name for name in names}


def _git(folder: Path, *arguments: str, nothing_found: int = 0) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        raise UsageError("--against needs git; install it, or put it on the PATH") from None
    if done.returncode not in (0, nothing_found):
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UsageError(
            f"--against: git says `{said}`; run tslint in a clone, and name a commit, branch or "
            "tag that it has"
        )
    return done.stdout
