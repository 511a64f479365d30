"""Loads an OpenVINO model in the runtime's own process, which is spared the import of torch."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

from tslint.dynamic.targets.lowered.worker import Session

_PRECISION = "INFERENCE_PRECISION_HINT"


class Array(NamedTuple):
    data: Any
    is_bfloat16: bool
    """NumPy has no such type, so `data` then holds its bits as float16."""


def opened(path: Path, threads: int, *, exact: bool = True) -> Session:
    """Compiles the model for the CPU: in float32 if `exact`, else in OpenVINO's own choice."""
    openvino = import_module("openvino")
    options: dict[str, Any] = {"INFERENCE_NUM_THREADS": threads}
    options |= {_PRECISION: "f32"} if exact else {}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()
    bfloat16 = openvino.Type.bf16

    def run(inputs: Sequence[Array]) -> list[Array]:
        request.infer([openvino.Tensor(x, x.shape, bfloat16) if bits else x for x, bits in inputs])
        return [Array(y.data.copy(), y.element_type == bfloat16) for y in request.output_tensors]

    return run


def default_arithmetic() -> str:
    return str(import_module("openvino").Core().get_property("CPU", _PRECISION).get_type_name())
