"""What an exporter left in a file of the machine and the source that it was made from."""

from collections.abc import Iterator
from pathlib import PureWindowsPath

from tslint.audit.onnx.nodes import all_nodes, frames_of
from tslint.audit.onnx.reader import OnnxModel
from tslint.audit.onnx.wording import file_finding, quoted
from tslint.catalogue.deploy import SOURCE_IN_FILE
from tslint.core.finding import Finding


def leaks(model: OnnxModel) -> Iterator[Finding]:
    frames = list(dict.fromkeys(frame for n in all_nodes(model.proto) for frame in frames_of(n)))
    frames.sort(key=lambda frame: not frame.is_users)
    # On any system, this kind of path knows both drives and a leading slash.
    paths = list(dict.fromkeys(each.file for each in frames if PureWindowsPath(each.file).root))
    lines = {(frame.file, frame.line) for frame in frames if frame.text}
    held = [f"{_counted(len(lines), 'line')} of source text"] if lines else []
    if paths:
        held.append(f"{_counted(len(paths), 'absolute path')}, such as {quoted(paths[0])}")
    if held:
        message = f"{model.path.name} holds {' and '.join(held)}"
        yield file_finding(SOURCE_IN_FILE, model.path, message)


def _counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
