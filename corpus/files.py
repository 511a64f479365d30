"""Finds, reads and imports cases. It needs no torch."""

import importlib.util
import re
import sys
from pathlib import Path

CASES = Path(__file__).resolve().with_name("cases")
MORE_CASES = CASES.with_name("more_cases")
LABEL = re.compile(r"[ \t]*# *expect: *([a-z]+)")


def find(*given):
    """The files that are given, and the cases in the folders that are."""
    return [p for each in given for p in (sorted(each.glob("*.py")) if each.is_dir() else [each])]


def labels(path):
    """Each line that is to blame, with the kind of its fault."""
    lines = enumerate(path.read_text().splitlines(), 1)
    return [(number, kind) for number, line in lines for kind in LABEL.findall(line)]


def without_labels(path):
    return LABEL.sub("", path.read_text())


def load(path):
    spec = importlib.util.spec_from_file_location(path.stem, path)
    module = sys.modules[path.stem] = importlib.util.module_from_spec(spec)
    # Not through the loader: its bytecode would outlive a rewrite within the same second.
    exec(compile(path.read_bytes(), str(path), "exec"), vars(module))
    return module
