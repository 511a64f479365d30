"""The names that torch 2.16 removed with TorchScript."""

REMOVED_IN = (2, 16)

HOMES = {
    "trace": "torch.jit._trace",
    "trace_module": "torch.jit._trace",
    "script": "torch.jit._script",
    "script_method": "torch.jit._script",
    "interface": "torch.jit._script",
    "save": "torch.jit._serialization",
    "load": "torch.jit._serialization",
    "freeze": "torch.jit._freeze",
    "optimize_for_inference": "torch.jit._freeze",
    "fork": "torch.jit._async",
    "wait": "torch.jit._async",
    "set_fusion_strategy": "torch.jit._fuser",
}
"""Each function that `torch.jit` lost, with the private module that has it in every release."""
