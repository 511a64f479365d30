"""The artifact is tied to a device."""

from tslint.core.rule import Rule

HARDCODED_DEVICE = Rule(
    "TSL401",
    "hardcoded-device",
    summary="A device named in the model's code.",
    help=(
        "move things in the caller, or follow a tensor with `x.new_*(..., dtype=...)`; "
        "`t.type_as(x)` also gives `t` the dtype of `x`"
    ),
    captures=("trace", "script"),
)

TENSOR_WITHOUT_DEVICE = Rule(
    "TSL402",
    "tensor-without-device",
    summary="A tensor made on the default device and mixed with the model's.",
    help=(
        "use `x.new_*(..., dtype=...)` or a buffer with `persistent=False`; `.type_as(x)` "
        "also casts to the dtype of `x`"
    ),
    captures=("trace", "script"),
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
