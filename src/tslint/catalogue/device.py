"""The artifact is tied to a device."""

from tslint.core.rule import Rule

HARDCODED_DEVICE = Rule(
    "TSL401",
    "hardcoded-device",
    summary="A device named in the model's code.",
    help="follow a tensor with `t.type_as(x)` or `x.new_*`, or move things in the caller",
    captures=("trace", "script"),
)

TENSOR_WITHOUT_DEVICE = Rule(
    "TSL402",
    "tensor-without-device",
    summary="A tensor made on the default device and mixed with the model's.",
    help="use `x.new_*` or `.type_as(x)`, or register a buffer",
    captures=("trace", "script"),
)

CAPTURED_DEVICE = Rule(
    "TSL403",
    "captured-device",
    summary="A device read from a tensor, which a trace records as a constant.",
    help="use `x.new_*`, `*_like(x)` or `.type_as(x)`, or register a buffer",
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
    help="register a buffer, or use `x.new_full` and the like",
    captures=("trace", "script"),
)

RULES = (
    HARDCODED_DEVICE,
    TENSOR_WITHOUT_DEVICE,
    CAPTURED_DEVICE,
    DEFAULT_RECURRENT_STATE,
    IMPLICIT_DEVICE,
)
