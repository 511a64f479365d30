"""Reads a revision's files from git. Nothing is checked out, and the index is left alone."""

import os
import subprocess
from pathlib import Path

from tslint.core.errors import UsageError

_TEXT_SUFFIXES = ("py", "yaml", "yml", "json", "toml", "cfg", "ini", "txt")
"""Code, and the files that configure it. The weights are handed over apart."""


def changed_since(revision: str, folder: Path) -> dict[Path, bytes]:
    """The revision's contents of each file that has since been changed or deleted."""
    top = Path(os.fsdecode(_git(folder, "rev-parse", "--show-toplevel")).rstrip("\r\n"))
    commit = _git(top, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    patterns = (f"*.{suffix}" for suffix in _TEXT_SUFFIXES)
    name = commit.decode().strip()
    listed = _git(top, "diff-index", "-z", "--name-only", "--diff-filter=MD", name, "--", *patterns)
    contents = {
        (top / file).resolve(): _git(top, "cat-file", "--filters", f"{name}:{file}")
        for file in map(os.fsdecode, filter(None, listed.split(b"\0")))
    }
    # `diff-index` also lists a file that was only touched.
    return {path: old for path, old in contents.items() if not _holds(path, old)}


def _holds(path: Path, data: bytes) -> bool:
    return path.is_file() and path.read_bytes() == data


def _git(folder: Path, *arguments: str) -> bytes:
    try:
        done = subprocess.run(["git", *arguments], cwd=folder, capture_output=True)
    except FileNotFoundError:
        raise UsageError("--against needs git; install it, or put it on the PATH") from None
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip().partition("\n")[0]
        raise UsageError(
            f"--against: git says `{said}`; run tslint in a clone, and name a commit, branch or "
            "tag that it has"
        )
    return done.stdout
