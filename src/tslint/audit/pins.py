"""Words an archive's pinned devices as findings, each under the rule that fits."""

import re
from pathlib import Path

from tslint.audit.archive.contents import PinnedDevice
from tslint.catalogue import device as rules
from tslint.core.finding import Finding, Related, Span
from tslint.core.rule import Rule
from tslint.locate import Site, blame, is_torch_file, source_lines, users_site, whole_file

_NAMES_DEVICE = re.compile(r"""\.(cuda|cpu)\b|["'](cuda|cpu|mps)(:\d+)?["']|\.type\(torch\.""")
_TAKES_DEVICE = re.compile(r"device|\.to\(|\.new(_tensor)?\(|\*\*\w")
_MOVE_PROGRAM = "after loading, move the program with `torch.export.passes.move_to_device_pass`"
_MAX_STATEMENT_LINES = 12


def pin_findings(path: Path, pins: list[PinnedDevice]) -> list[Finding]:
    """One finding for each line, however often the graph repeats it."""
    by_place: dict[object, Finding] = {}
    for pin in pins:
        frame = users_site(pin.origin.frames)
        place = (frame.file, frame.line) if frame else (pin.operator, pin.device)
        if place not in by_place:
            by_place[place] = _finding(path, pin, _rule(pin, frame))
    return sorted(by_place.values(), key=lambda finding: (finding.span, finding.message))


def _finding(path: Path, pin: PinnedDevice, rule: Rule) -> Finding:
    span = blame(pin.origin.frames, whole_file(path))
    what = "a tensor literal" if pin.creates and pin.operator == "to" else f"`{pin.operator}`"
    device = (pin.device or "cpu").encode("unicode_escape").decode()[:40]
    harmed_at: Span = blame(pin.harmed_at.frames, span) if pin.harmed_at else span
    return Finding.of(
        rule,
        span,
        f"{what} is pinned to {device} in {path.name}: {pin.harm}",
        (pin.origin.capture,),
        subject=f"{path.name} {pin.operator} {device}",
        help=_MOVE_PROGRAM if pin.origin.capture == "export" else None,
        related=(Related(harmed_at, "meets the model's tensors here"),) * (harmed_at != span),
    )


def _rule(pin: PinnedDevice, users: Site | None) -> Rule:
    """A pin's rule. A trace records `.cuda()` and `.to(x.device)` alike, so source decides."""
    inner = next((frame for frame in pin.origin.frames if not frame.is_plumbing), None)
    if inner and is_torch_file(inner.file) and inner.file.endswith("/rnn.py") and pin.creates:
        return rules.DEFAULT_RECURRENT_STATE
    if inner and is_torch_file(inner.file):
        return rules.IMPLICIT_DEVICE
    if pin.device is None:
        return rules.TENSOR_WITHOUT_DEVICE
    statement = _statement(users) if users else ""
    if pin.origin.capture == "script" or _NAMES_DEVICE.search(statement):
        return rules.HARDCODED_DEVICE
    if pin.creates and pin.device == "cpu" and not _TAKES_DEVICE.search(statement):
        return rules.TENSOR_WITHOUT_DEVICE
    return rules.CAPTURED_DEVICE


def _statement(frame: Site) -> str:
    text, following = "", source_lines(frame.path)[max(frame.line, 1) - 1 :]
    for line in following[:_MAX_STATEMENT_LINES] or [frame.text]:
        text += line.partition("#")[0]
        if text.count("(") <= text.count(")"):
            break
    return text
