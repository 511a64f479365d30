"""A size became a constant."""

from tslint.core.rule import size_rule
from tslint.core.targets import CAPTURES

SIZE_TO_PYTHON = size_rule(
    "TSL101",
    "size-to-python",
    summary="A varying size turned into a Python number.",
    help="keep the size symbolic: `x.shape[0]` for `len(x)`, `n // 2` for `int(n / 2)`",
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        "keep the size symbolic: `x.shape[0]`, `n // 2`, `torch.sym_int`, `torch.sym_float`",
    ),
)

SIZE_TO_NUMPY = size_rule(
    "TSL102",
    "size-to-numpy",
    summary="A varying size handed to NumPy.",
    help=(
        "compute with Python's operators or `math.prod`; unlike NumPy they raise on a "
        "division by 0, and make no float64 tensor"
    ),
    captures=CAPTURES,
    capture_help={"script": "compute with Python's operators, which raise on a division by 0"},
)

SIZE_IN_TENSOR_LITERAL = size_rule(
    "TSL103",
    "size-in-tensor-literal",
    summary="Varying sizes copied into a new tensor.",
    help=(
        "with `one = x.new_ones((), dtype=torch.long)`, or the dtype that the old tensor had, "
        "write `torch.stack([one * h, one * w])`; it is on the device of `x`"
    ),
    captures=("trace", "export", "onnx"),
)

FROZEN_SIZE_ARGUMENT = size_rule(
    "TSL104",
    "frozen-size-argument",
    summary="A varying size passed where an operator records a constant.",
    help="use an operator that needs no size, a tuple of sizes, or a `script_if_tracing` helper",
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"), "use slices, or `mean` where the window is the whole axis"
    ),
)

SCALE_FACTOR_FROM_SIZE = size_rule(
    "TSL105",
    "scale-factor-from-size",
    summary="A resize whose factor comes from a varying size.",
    help="pass `size=` instead, which changes eager results unless size times factor is whole",
    capture_help={
        "trace": (
            "work out the factor and resize in a `torch.jit.script_if_tracing` helper; `size=` "
            "is traced too, but changes eager results unless size times factor is whole"
        )
    },
    captures=("trace", "export", "onnx"),
)

CONSTANT_SCALE_FACTOR = size_rule(
    "TSL106",
    "constant-scale-factor",
    summary="A constant `scale_factor`, which freezes the output size before torch 1.1.",
    help=(
        "use torch 1.1 or later, or pass `size=` computed from the input's shape, which can "
        "change eager results unless the factor is whole"
    ),
)

STRIDES = "strides"
"""The subject of the form of TSL107 that an exporter refuses, where the others freeze."""

UNTRACED_SIZE_QUERY = size_rule(
    "TSL107",
    "untraced-size-query",
    summary="A question about a size that the exporter does not record.",
    help="use arithmetic on `x.shape`, or `math.prod(x.shape[1:])`",
    captures=CAPTURES,
    capture_help={"script": "use arithmetic on `x.shape`"},
    escapes="sometimes",
)

ALIASED_SIZE_UPDATE = size_rule(
    "TSL108",
    "aliased-size-update",
    summary="An in-place update of a size that another name shares.",
    help="make a new value: `m = m + k`",
    escapes="never",
)

SIZE_TO_SCRIPTED_INT = size_rule(
    "TSL109",
    "size-to-scripted-int",
    summary="A varying size passed to a scripted helper as an `int`.",
    help="pass the tensor, and read its size inside the helper",
)

BROADCAST_ASSIGNMENT = size_rule(
    "TSL110",
    "broadcast-assignment",
    summary="A slice assignment that broadcasts its value.",
    help="give the value the slice's shape: `value.expand_as(y[...])`",
)

SIZE_IN_SEQUENCE = size_rule(
    "TSL111",
    "size-in-sequence",
    summary="A varying size that repeats or indexes a Python sequence.",
    help=(
        "use a tensor: `t.expand(n, ...)`, which must not be changed in place, or for "
        "`table[n]` a buffer with `persistent=False`, which holds floats less precisely than "
        "Python"
    ),
    captures=("trace", "export", "onnx"),
)

FROZEN_CONSTANT = size_rule(
    "TSL112",
    "frozen-constant",
    summary="A constant in the graph that differs from one input to another.",
    help="compute the value with tensor operators, or in a `torch.jit.script_if_tracing` helper",
    escapes="never",
    blamed_elsewhere=True,
)
