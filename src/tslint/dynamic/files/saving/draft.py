"""A proven file that waits, with its script and record, until the report is complete.

Children write only drafts. So one that is stopped, or crashes, leaves the user's folder as it was.
"""

import pickle
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Draft:
    path: Path
    """Where the file is to go."""
    parts: dict[str, Path]
    """The waiting files, by the names that they are to have there."""
    record: dict[str, Any]
    remarks: tuple[str, ...]
    """What the report says once it is saved."""
    original: Path | None
    """The user's own file, if this is a copy of one."""

    def leave_with(self, file: Path) -> None:
        _manifest(file).write_bytes(pickle.dumps(self))

    @classmethod
    def left_with(cls, file: Path) -> "Draft":
        draft: Draft = pickle.loads(_manifest(file).read_bytes())
        return draft


def _manifest(file: Path) -> Path:
    return file.parent.with_suffix(".draft")


def claim(drafts: Path, name: str, model: str) -> bool:
    """Whether the name is this model's for the rest of the run. Children ask side by side."""
    marker = drafts / f"{name}.claim"
    try:
        with marker.open("x", encoding="utf-8") as file:
            file.write(model)
    except FileExistsError:
        return marker.read_text(encoding="utf-8") == model
    return True


def not_saved(model: str, target: str, reason: object) -> str:
    return f"--save: {model} is ready for {target}, but is not saved: {reason}"
