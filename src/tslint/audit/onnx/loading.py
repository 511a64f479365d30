"""Asks ONNX Runtime to load a model. Its table of kernels cannot tell: it has other ways too."""

import math
import os
import re
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import Any

import onnx

from tslint.audit.onnx.external_data import is_external
from tslint.audit.onnx.kernels import cause_and_cure, first_without_kernel
from tslint.audit.onnx.nodes import all_nodes, all_tensors
from tslint.audit.onnx.wording import file_finding
from tslint.audit.quoting import quoted
from tslint.catalogue.deploy import UNLOADABLE_ONNX
from tslint.core.finding import Finding

INFERENCE_ERRORS = (onnx.shape_inference.InferenceError, onnx.checker.ValidationError, ValueError)

_NODE_NAME = re.compile(r"(?:[Nn]ame:? ?'|[Nn]ode:? ?\(|[Nn]ode, \(\")([^')\"]+)")
_OPERATOR = re.compile(r"(?:implementation for|No Op registered for|[Oo]perator \()\s?(\w+)")
_NO_KERNEL = re.compile(r"(?:an implementation|find kernel) for (\w+)\(")
_UNREGISTERED = re.compile(r"(\S*):(\w+)\(-?\d+\) is not a registered function/op")
_CPP_PLACE = re.compile(r"\S+\.(?:cc|h):\d+ (?:\w+ (?=[A-Z])|.*?\)(?: const)? (?=[A-Z]))")
_NEEDED_INLINE = re.compile(r"load external data into raw data for tensor: (.*)")
_LONGEST_SHAPE = 64
_LONGEST_ERROR = 300
_KEEP_INLINE = "keep small tensors in the model: save it with the default `size_threshold`"
_REGISTER = (
    "register its library with `SessionOptions.register_custom_ops_library`, or export with "
    "standard operators"
)


def open_session(
    model: Path | bytes,
    threads: int = 1,
    *,
    beside: Path | None = None,
    optimised_to: Path | None = None,
) -> Any:
    """A session for a file, or for a changed copy of `beside`. Other bytes are never run.

    `optimised_to` is where to write the graph that the runtime makes of the file.
    """
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # It is read at import.
    runtime = import_module("onnxruntime")
    options = runtime.SessionOptions()
    options.log_severity_level = 4  # Errors reach us as exceptions.
    options.intra_op_num_threads = threads
    options.enable_cpu_mem_arena = False  # It would keep the memory of the largest input for good.
    if optimised_to:
        options.optimized_model_filepath = str(optimised_to)
        key = "session.optimized_model_external_initializers_file_name"
        options.add_session_config_entry(key, f"{optimised_to.name}.data")
    if beside:
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(beside.parent))
    elif isinstance(model, bytes):  # Folding constants would run the file's operators.
        options.graph_optimization_level = runtime.GraphOptimizationLevel.ORT_DISABLE_ALL
    source = model if isinstance(model, bytes) else str(model)
    return runtime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def load_failures(path: Path, skeleton: onnx.ModelProto) -> Iterator[Finding]:
    """The runtime's first fault in loading the skeleton, which must have no external data."""
    try:
        open_session(skeleton.SerializeToString())
    except ImportError:
        raise
    except Exception as error:  # Its errors share no other base.
        yield from load_findings(path, skeleton, str(error))


def external_shape(path: Path, model: onnx.ModelProto) -> Finding | None:
    """The finding for a shape kept as external data, which the runtime reads too late."""
    if not any(
        is_external(each) and math.prod(each.dims) <= _LONGEST_SHAPE for each in all_tensors(model)
    ):
        return None
    try:
        onnx.shape_inference.infer_shapes(model, strict_mode=True)
    except INFERENCE_ERRORS as error:
        if needed := _NEEDED_INLINE.search(str(error)):
            message = (
                f"ONNX Runtime cannot load {path.name}: {quoted(needed[1])} decides a shape, "
                "and is external data"
            )
            return file_finding(UNLOADABLE_ONNX, path, message, help=_KEEP_INLINE)
    return None


def load_findings(path: Path, model: onnx.ModelProto, error: str) -> Iterator[Finding]:
    start = f"ONNX Runtime cannot load {path.name}"
    if unknown := _UNREGISTERED.search(error):
        domain, operator = unknown.groups()
        node = next((each for each in all_nodes(model) if each.op_type == operator), None)
        message = f"{start}: it does not have the operator {quoted(f'{domain}::{operator}')}"
        yield file_finding(UNLOADABLE_ONNX, path, message, "", node, help=_REGISTER)
        return
    node = node_named_in(model, error)
    if (lacked := _NO_KERNEL.search(error)) and not node:
        alike = [each for each in all_nodes(model) if each.op_type == lacked[1]]
        node = first_without_kernel(model, alike, _loads)
    if node and lacked:
        cause, cure = cause_and_cure(model, node, _loads)
        yield file_finding(UNLOADABLE_ONNX, path, f"{start}: {cause}", "", node, help=cure)
    else:
        yield file_finding(UNLOADABLE_ONNX, path, f"{start}: {runtime_cause(error)}", "", node)


def _loads(model: onnx.ModelProto) -> bool:
    try:
        open_session(model.SerializeToString())
    except Exception:  # Its errors share no other base.
        return False
    return True


def node_named_in(model: onnx.ModelProto, error: str) -> onnx.NodeProto | None:
    names, operators = _NODE_NAME.findall(error), _OPERATOR.findall(error)
    nodes = list(all_nodes(model))
    alike = [node for node in nodes if node.op_type in operators]
    return next((n for n in nodes if n.name in names), alike[0] if len(alike) == 1 else None)


def runtime_cause(error: str) -> str:
    """ONNX Runtime's message without its codes, C++ paths and signatures."""
    text = " ".join(error.split())
    said = re.split(r"was false\.|Status Message:| : [A-Z_]+ : |\.onnx failed:", text)[-1]
    return ascii(_CPP_PLACE.sub("", said).strip()[:_LONGEST_ERROR])[1:-1].replace("\\'", "'")
