"""Caches, counters, Python randomness and train mode."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

STATE_UPDATE = Rule(
    "TSL501",
    "state-update",
    summary="An attribute that one call writes and a later call reads.",
    help=("take the state as an argument and return the new one, so that each caller carries it"),
    captures=("trace", "export", "onnx"),
    blamed_elsewhere=True,
)

STALE_CACHE = Rule(
    "TSL502",
    "stale-cache",
    summary="A cache that is refilled when a size changes.",
    help=(
        "if it depends only on sizes, compute the value on every call, at least under "
        "`torch.jit.is_tracing()`"
    ),
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        (
            "if it depends only on sizes, compute the value on every call, at least under "
            "`torch.compiler.is_compiling()`"
        ),
    ),
    needs_other_size=True,
    escapes="sometimes",
    blamed_elsewhere=True,
)

PYTHON_RANDOMNESS = Rule(
    "TSL503",
    "python-randomness",
    summary="Python's random numbers or clock inside the model.",
    help=(
        "pass the value in, or draw one with torch, as in `x.new_empty(()).uniform_()`, which "
        "gives other numbers for the same seed"
    ),
    captures=CAPTURES,
)

EXPORT_IN_TRAIN_MODE = Rule(
    "TSL504",
    "export-in-train-mode",
    summary="A model exported without being put in eval mode.",
    help="call `model.eval()` before exporting",
    captures=("trace", "export", "onnx"),
)
