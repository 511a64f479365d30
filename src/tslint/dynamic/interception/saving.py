"""Keeps what a script saved, and the inputs that go with it, for a new interpreter to load."""

import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from tslint.dynamic.interception.export_call import ExportCall


def copy_saved(place: Any, copy: Path) -> str | None:
    """The script may overwrite or delete its own file. Gives the name to show."""
    with suppress(OSError, AttributeError, ValueError, TypeError):
        if hasattr(place, "getvalue"):
            copy.write_bytes(place.getvalue())
            return "a buffer"
        if not isinstance(place, str | os.PathLike):
            place.flush()
            place = place.name
        shutil.copyfile(place, copy)
        return str(place)
    return None


def save_inputs(export: ExportCall | None, path: Path) -> Path | None:
    if export and export.example:
        with suppress(Exception):
            torch.save((export.example.args, dict(export.example.kwargs)), path)
            return path
    return None
