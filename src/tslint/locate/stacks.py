"""From running frames, tracebacks and the stacks that torch writes down, to the user's sites."""

import re
import sys
from collections.abc import Iterable, Iterator
from itertools import takewhile
from traceback import walk_stack
from types import FrameType

from tslint.core.finding import Span
from tslint.locate.fence import is_fence
from tslint.locate.files import is_user_file
from tslint.locate.site import Site

ONNX_STACK_KEY = "pkg.torch.onnx.stack_trace"
"""Where an ONNX node's metadata has its stack."""
_TRACED = re.compile(r"^(?P<file>\S.{0,999})\((?P<line>\d{1,9})\): (?P<function>\S+)$", re.M)
_PRINTED = re.compile(
    r'File "(?P<file>[^"\n]+)", line (?P<line>\d{1,9})(?:,? in (?P<function>\S+))?'
    r'(?=(?:\n(?! *File ")(?P<text>.*))?)'
)


def user_frames(frame: FrameType | None, outermost: FrameType | None = None) -> Iterator[FrameType]:
    """The user's frames from `frame` outwards, stopping before `outermost`."""
    while frame is not None and frame is not outermost:
        if is_user_file(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def current_sites() -> tuple[Site, ...]:
    """The user's frames that are running, innermost first."""
    return _running((frame, line, frame.f_lasti) for frame, line in walk_stack(sys._getframe()))


def error_sites(error: BaseException) -> tuple[Site, ...]:
    """The user's frames that an error passed through, innermost first."""
    frames, entry = [], error.__traceback__
    while entry:
        frames.append((entry.tb_frame, entry.tb_lineno, entry.tb_lasti))
        entry = entry.tb_next
    return _running(reversed(frames))


def error_stack(error: BaseException) -> tuple[Span, ...]:
    return tuple(site.span for site in error_sites(error))


def _running(frames: Iterable[tuple[FrameType, int, int]]) -> tuple[Site, ...]:
    sites: list[Site] = []
    callee = None
    for frame, line, offset in frames:
        if is_fence(frame.f_code.co_filename):
            break
        if line and is_user_file(frame.f_code.co_filename):
            sites.append(Site.at(frame, line, offset, callee))
        callee = frame.f_code.co_name
    return tuple(sites)


def traced_frames(text: str) -> list[Site]:
    """The stack that the tracer recorded for a node, innermost first."""
    return list(map(_written, _TRACED.finditer(text)))


def printed_frames(text: str) -> list[Site]:
    """The frames of a traceback in Python's own layout, innermost first."""
    return list(map(_written, _PRINTED.finditer(text)))[::-1]


def error_frames(message: str) -> list[Site]:
    """Where in the original source a loaded model raised, innermost first."""
    original = message.split("Traceback of TorchScript, original code")[-1]
    return traced_frames(original) or printed_frames(original)


def text_lines(text: str) -> Iterator[tuple[str, int]]:
    """The user's files on this machine, with their lines, in the order of the text."""
    matches = sorted((*_TRACED.finditer(text), *_PRINTED.finditer(text)), key=re.Match.start)
    return ((site.file, site.line) for site in map(_written, matches) if is_user_file(site.file))


def text_stack(text: str) -> tuple[Span, ...]:
    return tuple(Site(*place).span for place in text_lines(text))


def users_site(frames: Iterable[Site]) -> Site | None:
    """The innermost frame of the user's, on this machine or the one that wrote the stack."""
    within = takewhile(lambda site: not is_fence(site.file), frames)
    return next((site for site in within if site.is_users), None)


def blame(frames: Iterable[Site], fallback: Span) -> Span:
    return site.span if (site := users_site(frames)) else fallback


def _written(match: re.Match[str]) -> Site:
    parts = match.groupdict("")
    file = parts["file"].replace("\\", "/")
    return Site(file, int(parts["line"]), parts["function"], parts.get("text", "").strip())
