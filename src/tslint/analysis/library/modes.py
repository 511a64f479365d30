"""What the functions that ask "am I being exported?" answer under each capture."""

from tslint.core.targets import TRACERS, Capture

_EXPORTING: tuple[Capture, ...] = ("export", "onnx")

TRUE_UNDER: dict[str, tuple[Capture, ...]] = {
    "torch.jit.is_tracing": TRACERS,
    "torch._C._is_tracing": TRACERS,
    "torch._C._get_tracing_state": TRACERS,
    "torchvision._is_tracing": TRACERS,
    "torch.jit.is_scripting": ("script",),
    "torch._jit_internal.is_scripting": ("script",),
    "torch.onnx.is_in_onnx_export": ("onnx", "onnx-legacy"),
    "torch.compiler.is_compiling": _EXPORTING,
    "torch.compiler.is_exporting": _EXPORTING,
    "torch._dynamo.is_compiling": _EXPORTING,
    "torch._utils.is_compiling": _EXPORTING,
    "torch.compiler.is_dynamo_compiling": (),
    "torch.fx._symbolic_trace.is_fx_tracing": (),
    "torch.overrides.has_torch_function": (),
    "torch.overrides.has_torch_function_unary": (),
    "torch.overrides.has_torch_function_variadic": (),
}
