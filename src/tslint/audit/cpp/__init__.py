"""The C++ that calls an exported model. Needs the extra `cpp`."""

from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

from tslint.catalogue.source import UNREADABLE_FILE
from tslint.core.finding import Finding
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.locate import whole_file


def lint_cpp(paths: Sequence[Path], settings: Settings) -> Report:
    if not (find_spec("tree_sitter") and find_spec("tree_sitter_cpp")):
        return Report(errors=("C++ files need `pip install tree-sitter tree-sitter-cpp`",))
    findings: list[Finding] = []
    for path in paths:
        try:
            text = path.read_bytes()
        except OSError as error:
            message = f"cannot be read: {error.strerror}"
            findings.append(
                Finding.of(UNREADABLE_FILE, whole_file(path), message, settings.targets)
            )
            continue
        if b"from_blob" in text:
            from tslint.audit.cpp.from_blob import dangling_tensors

            findings.extend(dangling_tensors(path, text, settings.targets))
    return Report(tuple(findings), files=len(paths))
