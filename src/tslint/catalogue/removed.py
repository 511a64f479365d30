"""What torch 2.16 removed with TorchScript, and what to write in its place."""

_EXPORT = (
    "export with `torch.export.export` or `torch.onnx.export`; "
    "`tslint --dynamic --target export` shows what stands in the way"
)
_COMPILE = "export with `torch.export.export`, and let AOTInductor or another runtime optimise it"
_IN_TURN = "call the function and use its result: in eager mode, a fork ran at once anyway"
_QUANTISE = "export the model, and quantise it with torchao or in its runtime"
_QUANTISERS = (
    *("quantize_jit", "quantize_dynamic_jit", "prepare_jit", "prepare_dynamic_jit"),
    *("convert_jit", "convert_dynamic_jit", "fuse_conv_bn_jit"),
    *("script_qconfig", "script_qconfig_dict"),
)

FOR_A_PART = (
    "leave it as plain Python; for a function that is traced, `torch.jit.script_if_tracing` stays"
)
"""The advice where `script` compiles a helper or a layer."""

ADVICE = {
    "torch.jit.trace": _EXPORT,
    "torch.jit.trace_module": _EXPORT,
    "torch.jit.script": _EXPORT,
    "torch.jit.script_method": "derive the class from `nn.Module`, and drop the decorator",
    "torch.jit.interface": "drop the decorator: plain Python needs no declared interface",
    "torch.jit.save": (
        "save the result of `torch.export.export` with `torch.export.save`; "
        "for C++, compile it with AOTInductor"
    ),
    "torch.jit.load": (
        "export the model again from its source, and load that file with "
        "`torch.export.load(path).module()` or in ONNX Runtime"
    ),
    "torch.jit.freeze": _COMPILE,
    "torch.jit.optimize_for_inference": _COMPILE,
    "torch.jit.fork": _IN_TURN,
    "torch.jit.wait": _IN_TURN,
    "torch.jit.set_fusion_strategy": "drop the call: it only tuned the TorchScript runtime",
    "torch.jit.supported_ops": "drop the import: it only listed TorchScript's operators",
    **{
        f"{home}.{name}": _QUANTISE
        for home in ("torch.ao.quantization", "torch.quantization")
        for name in _QUANTISERS
    },
}
"""By the full name of each function and module that is gone."""
