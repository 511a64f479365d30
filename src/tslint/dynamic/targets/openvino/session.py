"""Loads an OpenVINO model in the runtime's own process."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from tslint.dynamic.targets.lowered.worker import Session

_PRECISION = "INFERENCE_PRECISION_HINT"


def opened(path: Path, *, exact: bool = True) -> Session:
    """Unless `exact`, it computes in the type that OpenVINO picks for this CPU."""
    openvino = import_module("openvino")
    options: dict[str, Any] = {"INFERENCE_NUM_THREADS": torch.get_num_threads()}
    options |= {_PRECISION: "f32"} if exact else {}
    request = openvino.Core().compile_model(path, "CPU", options).create_infer_request()

    def given(tensor: Tensor) -> Any:
        if tensor.dtype != torch.bfloat16:
            return tensor.numpy()
        bits = tensor.view(torch.float16).numpy()  # NumPy has no bfloat16.
        return openvino.Tensor(bits, bits.shape, openvino.Type.bf16)

    def returned(tensor: Any) -> Tensor:
        value = torch.from_numpy(tensor.data.copy())
        return value.view(torch.bfloat16) if tensor.element_type == openvino.Type.bf16 else value

    def run(inputs: Sequence[Tensor]) -> list[Tensor]:
        request.infer(list(map(given, inputs)))
        return list(map(returned, request.output_tensors))

    return run


def default_arithmetic() -> str:
    return str(import_module("openvino").Core().get_property("CPU", _PRECISION).get_type_name())
