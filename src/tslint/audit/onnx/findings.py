"""The findings of an ONNX file, from the file alone."""

from collections.abc import Iterator
from pathlib import Path

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.leaks import leaks
from tslint.audit.onnx.axes import AxisAudit
from tslint.audit.onnx.external_data import data_files, is_external
from tslint.audit.onnx.loading import INFERENCE_ERRORS, external_shape, load_failures, runtime_cause
from tslint.audit.onnx.nodes import all_nodes, all_tensors, frames_of
from tslint.audit.onnx.reader import OnnxModel, read_model
from tslint.audit.onnx.skeleton import without_weights
from tslint.audit.onnx.wording import file_finding
from tslint.audit.quoting import quoted
from tslint.catalogue.deploy import MISSING_EXTERNAL_DATA, UNREADABLE_ARCHIVE
from tslint.core.finding import Finding
from tslint.core.listing import first_few
from tslint.core.report import Report

_MOST_INPUTS = 8
_MOST_DATA_FILES = 3


def audit_here(path: Path) -> Report:
    try:
        model = read_model(path)
    except UnreadableArchiveError as error:
        message = f"{path.name} {error}"
        return Report((file_finding(UNREADABLE_ARCHIVE, path, message, help=error.cure),))
    findings, remarks = [*_data_findings(model), *_leaks(model)], [_interface(model)]
    unloadable = external_shape(path, model.proto)
    skeleton = without_weights(model.proto)
    try:
        findings += [fault.finding for fault in AxisAudit(model, skeleton).faults()]
    except INFERENCE_ERRORS as error:
        remarks.append(f"not checked: the axes of {path.name}: {runtime_cause(str(error))}")
    unloaded = f"not checked: whether ONNX Runtime loads {path.name}"
    if unloadable:
        findings.append(unloadable)
    elif any(map(is_external, all_tensors(skeleton))):
        remarks.append(f"{unloaded}, as an attribute of a node is external data; use --dynamic")
    else:
        try:
            findings += load_failures(path, skeleton)
        except ImportError:
            remarks.append(f"{unloaded}; that needs `pip install onnxruntime`")
    return Report(tuple(findings), remarks=tuple(remarks))


def _leaks(model: OnnxModel) -> list[Finding]:
    frames = [frame for node in all_nodes(model.proto) for frame in frames_of(node)]
    has_text = any(frame.text for frame in frames)
    return leaks(model.path, "onnx", (frame.file for frame in frames), has_text=has_text)


def _interface(model: OnnxModel) -> str:
    ports = first_few((quoted(str(port)) for port in model.inputs), _MOST_INPUTS)
    return f"{model.path.name} takes {ports or 'no input'}"


def _data_findings(model: OnnxModel) -> Iterator[Finding]:
    """Findings for the first few faulty data files: a model may have one for each tensor."""
    faulty = [file for file in data_files(model) if file.fault]
    for number, file in enumerate(faulty[:_MOST_DATA_FILES], 1):
        message = f"{quoted(file.location)}, the external data of {model.path.name}, {file.fault}"
        if number == _MOST_DATA_FILES < len(faulty):
            message += f"; {len(faulty) - number} more of its files have a fault"
        yield file_finding(
            MISSING_EXTERNAL_DATA, model.path, message, file.location, help=file.cure
        )
