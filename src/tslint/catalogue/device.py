"""The artifact is tied to a device."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

EXPORT_ON_GPU = (
    "follow a tensor with `device=x.device`, and let the caller move the model; if it is only "
    "ever exported on a GPU, say so with `--device cuda`"
)
REGISTER = (
    "make a tensor a buffer with `persistent=False`, and keep layers in an `nn.ModuleList` or "
    "`nn.ModuleDict`, so that they move with the model"
)
_FOLLOW = "follow a tensor with `device=x.device` or `.to(x.device)`"
_FOLLOW_OR_REGISTER = "pass `device=x.device`, or register a buffer with `persistent=False`"

HARDCODED_DEVICE = Rule(
    "TSL401",
    "hardcoded-device",
    summary="A device named in the model's code.",
    help=(
        "move things in the caller, or follow a tensor with `x.new_*(..., dtype=...)`; "
        "`t.type_as(x)` also gives `t` the dtype of `x`"
    ),
    capture_help={"export": _FOLLOW, "onnx": _FOLLOW},
    captures=CAPTURES,
)

TENSOR_WITHOUT_DEVICE = Rule(
    "TSL402",
    "tensor-without-device",
    summary="A tensor made on the default device and mixed with the model's.",
    help=(
        "use `x.new_*(..., dtype=...)` or a buffer with `persistent=False`; `.type_as(x)` "
        "also casts to the dtype of `x`"
    ),
    capture_help={"export": _FOLLOW_OR_REGISTER, "onnx": _FOLLOW_OR_REGISTER},
    captures=CAPTURES,
)

CAPTURED_DEVICE = Rule(
    "TSL403",
    "captured-device",
    summary="A device read from a tensor, which a trace records as a constant.",
    help=(
        "use `x.new_*(..., dtype=...)` or a buffer with `persistent=False`; `*_like(x)` and "
        "`.type_as(x)` also take the dtype of `x`"
    ),
)

DEFAULT_RECURRENT_STATE = Rule(
    "TSL404",
    "default-recurrent-state",
    summary="A recurrent layer called with no initial state.",
    help="pass a state made with `x.new_zeros(...)`",
)

IMPLICIT_DEVICE = Rule(
    "TSL405",
    "implicit-device",
    summary="An operator that records a device without naming one.",
    help=(
        "register a buffer with `persistent=False`, or use `x.new_full` and the like, which "
        "take the dtype of `x` unless given one"
    ),
    captures=("trace", "script"),
)

PYTHON_INDEX = Rule(
    "TSL406",
    "python-index",
    summary="A list, range or array as an index, which a trace records with the GPU.",
    help=(
        "index with `torch.tensor([...])` or `torch.arange(n)`, which may stay on the CPU, or "
        "with a buffer; a trace that is made on the CPU is unharmed"
    ),
)
