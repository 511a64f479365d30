"""Findings about an ONNX file, at the line that it was made from."""

from pathlib import Path

import onnx

from tslint.audit.onnx.nodes import frames_of
from tslint.core.finding import Finding
from tslint.core.rule import Rule, Severity
from tslint.locate import blame, whole_file


def file_finding(
    rule: Rule,
    path: Path,
    message: str,
    subject: str = "",
    node: onnx.NodeProto | None = None,
    *,
    severity: Severity | None = None,
    help: str | None = None,
) -> Finding:
    """A finding about the file, at the line that `node` was made from, if the file has it."""
    span = blame(frames_of(node) if node else (), whole_file(path))
    about = f"{path.name} {subject}".strip()
    return Finding.of(rule, span, message, ("onnx",), severity=severity, help=help, subject=about)
