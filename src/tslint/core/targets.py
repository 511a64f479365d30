"""The table of targets: how a model is captured, the format it is saved in, and what runs it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from tslint.core.torch_releases import OLDEST_TORCH

Capture = Literal["trace", "script", "export", "onnx", "onnx-legacy"]
"""A way to get a graph out of a model. Rules, guards and fixes are written for captures."""
Format = Literal["torchscript", "pt2", "onnx", "aoti-package", "pte", "openvino-ir"]

CAPTURES: tuple[Capture, ...] = ("trace", "script", "export", "onnx")
"""The captures that rules name. Each has a target of its own name."""
CAPTURE_NOUNS: dict[str, str] = {
    "trace": "`torch.jit.trace`",
    "script": "`torch.jit.script`",
    "export": "`torch.export`",
    "onnx": "the ONNX exporter",
    "onnx-legacy": "the TorchScript-based ONNX exporter",
}
"""What messages call each capture."""
TRACERS: tuple[Capture, ...] = ("trace", "onnx-legacy")
"""The captures that run the model under `torch.jit`'s tracer."""
NEW_ONNX_BY_DEFAULT = (2, 9)
"""Before this version of torch, `torch.onnx.export` traces unless it is told otherwise."""


@dataclass(frozen=True)
class Target:
    name: str
    capture: Capture
    exporter: str
    """The module that defines its `EXPORTER`. Only a process that runs models imports it."""
    format: Format
    noun: str
    """What messages call its file."""
    tolerance: float = 1.0
    """How many times the usual rounding error its runtime is allowed."""
    own_kernels: bool = False
    """Its runtime is not torch, and so has random numbers and a noise floor of its own."""
    oldest_torch: str = "2.9"
    """On an earlier release it is `unchecked`."""
    converters: tuple[str, ...] = ()
    """The functions with which a script converts its capture's graph for this target."""
    packages: tuple[str, ...] = ()
    """Those that it needs beside torch. Its exporter is imported only if they are there."""
    other_captures: tuple[tuple[Capture, str], ...] = ()
    """Other ways to the same file, each with the module of its exporter."""


TARGETS: dict[str, Target] = {
    target.name: target
    for target in (
        Target(
            "trace",
            capture="trace",
            exporter="tslint.dynamic.targets.trace.exporter",
            format="torchscript",
            noun="the trace",
            oldest_torch=OLDEST_TORCH,
        ),
        Target(
            "script",
            capture="script",
            exporter="tslint.dynamic.targets.script.exporter",
            format="torchscript",
            noun="the scripted model",
            oldest_torch=OLDEST_TORCH,
        ),
        Target(
            "export",
            capture="export",
            exporter="tslint.dynamic.targets.export.exporter",
            format="pt2",
            noun="the exported program",
            oldest_torch="2.8",  # Before it the default is strict, which refuses other models.
        ),
        Target(
            "onnx",
            capture="onnx",
            exporter="tslint.dynamic.targets.onnx.exporter",
            format="onnx",
            noun="the ONNX model",
            tolerance=10.0,
            own_kernels=True,
            oldest_torch=OLDEST_TORCH,  # With the legacy exporter.
            packages=("onnx", "onnxruntime", "onnxscript"),
            other_captures=(("onnx-legacy", "tslint.dynamic.targets.onnx.legacy"),),
        ),
        Target(
            "aoti",
            capture="export",
            exporter="tslint.dynamic.targets.aoti.exporter",
            format="aoti-package",
            noun="the AOTInductor package",
            tolerance=10.0,
            own_kernels=True,
            converters=("torch._inductor.aoti_compile_and_package",),
        ),
        Target(
            "executorch",
            capture="export",
            exporter="tslint.dynamic.targets.executorch.exporter",
            format="pte",
            noun="the ExecuTorch program",
            tolerance=10.0,
            own_kernels=True,
            converters=("executorch.exir.to_edge", "executorch.exir.to_edge_transform_and_lower"),
        ),
        Target(
            "openvino",
            capture="export",
            exporter="tslint.dynamic.targets.openvino.exporter",
            format="openvino-ir",
            noun="the OpenVINO model",
            tolerance=10.0,
            own_kernels=True,
            converters=("openvino.convert_model",),
            packages=("openvino",),
        ),
    )
}
"""By name, in the order of reports."""


def in_order(names: Iterable[str]) -> tuple[str, ...]:
    chosen = set(names)
    return tuple(name for name in TARGETS if name in chosen)


def recorder_of(capture: Capture) -> Capture:
    """The capture whose rules hold for this one: a trace's, for all that use the tracer."""
    return "trace" if capture in TRACERS else capture
