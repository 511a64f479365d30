"""Caches, counters, Python randomness and train mode."""

from tslint.core.rule import TARGETS, Rule

STATE_UPDATE = Rule(
    "TSL501",
    "state-update",
    summary="An attribute that one call writes and a later call reads.",
    help="take the state as an argument, and return the new one",
    targets=("trace", "export", "onnx"),
)

STALE_CACHE = Rule(
    "TSL502",
    "stale-cache",
    summary="A cache that is refilled when a size changes.",
    help="compute the value on every call, at least under `torch.jit.is_tracing()`",
    targets=("trace", "export", "onnx"),
    target_help=dict.fromkeys(
        ("export", "onnx"),
        "compute the value on every call, at least under `torch.compiler.is_compiling()`",
    ),
)

PYTHON_RANDOMNESS = Rule(
    "TSL503",
    "python-randomness",
    summary="Python's random numbers or clock inside the model.",
    help="draw with torch, as in `torch.rand_like(x)`, or pass the value in",
    targets=TARGETS,
)

EXPORT_IN_TRAIN_MODE = Rule(
    "TSL504",
    "export-in-train-mode",
    summary="A model exported without being put in eval mode.",
    help="call `model.eval()` before exporting",
    targets=("trace", "export", "onnx"),
)

RULES = (
    STATE_UPDATE,
    STALE_CACHE,
    PYTHON_RANDOMNESS,
    EXPORT_IN_TRAIN_MODE,
)
