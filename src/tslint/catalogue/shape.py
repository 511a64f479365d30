"""A size became a constant."""

from tslint.core.rule import TARGETS, Rule

SIZE_TO_PYTHON = Rule(
    "TSL101",
    "size-to-python",
    summary="A varying size turned into a Python number.",
    help="keep the size symbolic: `x.shape[0]` for `len(x)`, `n // 2` for `int(n / 2)`",
    targets=("trace", "export", "onnx"),
    target_help=dict.fromkeys(
        ("export", "onnx"),
        "keep the size symbolic: `x.shape[0]`, `n // 2`, `torch.sym_int`, `torch.sym_float`",
    ),
)

SIZE_TO_NUMPY = Rule(
    "TSL102",
    "size-to-numpy",
    summary="A varying size handed to NumPy.",
    help="compute with Python's operators, or with `math.prod`",
    targets=TARGETS,
    target_help={"script": "compute with Python's operators"},
)

SIZE_IN_TENSOR_LITERAL = Rule(
    "TSL103",
    "size-in-tensor-literal",
    summary="Varying sizes copied into a new tensor.",
    help="with `one = x.new_ones(())`, write `torch.stack([one * h, one * w])`",
    targets=("trace", "export", "onnx"),
)

FROZEN_SIZE_ARGUMENT = Rule(
    "TSL104",
    "frozen-size-argument",
    summary="A varying size passed where an operator records a constant.",
    help="use an operator that needs no size, a tuple of sizes, or a `script_if_tracing` helper",
    targets=("trace", "export", "onnx"),
    target_help=dict.fromkeys(
        ("export", "onnx"), "use an operator that needs no size, such as `mean`, or slices"
    ),
)

SCALE_FACTOR_FROM_SIZE = Rule(
    "TSL105",
    "scale-factor-from-size",
    summary="A resize whose factor comes from a varying size.",
    help="pass the output size: `F.interpolate(x, size=...)`",
    targets=("trace", "export", "onnx"),
)

CONSTANT_SCALE_FACTOR = Rule(
    "TSL106",
    "constant-scale-factor",
    summary="A constant `scale_factor`, which freezes the output size before torch 1.1.",
    help="pass `size=`, computed from the input's shape, or use torch 1.1 or later",
)

UNTRACED_SIZE_QUERY = Rule(
    "TSL107",
    "untraced-size-query",
    summary="A question about a size that the exporter does not record.",
    help="use arithmetic on `x.shape`, or `math.prod(x.shape[1:])`",
    targets=TARGETS,
    target_help={"script": "use arithmetic on `x.shape`"},
)

ALIASED_SIZE_UPDATE = Rule(
    "TSL108",
    "aliased-size-update",
    summary="An in-place update of a size that another name shares.",
    help="make a new value: `m = m + k`",
)

SIZE_TO_SCRIPTED_INT = Rule(
    "TSL109",
    "size-to-scripted-int",
    summary="A varying size passed to a scripted helper as an `int`.",
    help="pass the tensor, and read its size inside the helper",
)

BROADCAST_ASSIGNMENT = Rule(
    "TSL110",
    "broadcast-assignment",
    summary="A slice assignment that broadcasts its value.",
    help="give the value the slice's shape: `value.expand_as(y[...])`",
)

SIZE_IN_SEQUENCE = Rule(
    "TSL111",
    "size-in-sequence",
    summary="A varying size that repeats or indexes a Python sequence.",
    help="use a tensor: `t.expand(n, ...)`, or a buffer for `table[n]`",
    targets=("trace", "export", "onnx"),
)

FROZEN_CONSTANT = Rule(
    "TSL112",
    "frozen-constant",
    summary="A constant in the graph that differs from one input to another.",
    help="compute the value with tensor operators, or in a `torch.jit.script_if_tracing` helper",
)

RULES = (
    SIZE_TO_PYTHON,
    SIZE_TO_NUMPY,
    SIZE_IN_TENSOR_LITERAL,
    FROZEN_SIZE_ARGUMENT,
    SCALE_FACTOR_FROM_SIZE,
    CONSTANT_SCALE_FACTOR,
    UNTRACED_SIZE_QUERY,
    ALIASED_SIZE_UPDATE,
    SIZE_TO_SCRIPTED_INT,
    BROADCAST_ASSIGNMENT,
    SIZE_IN_SEQUENCE,
    FROZEN_CONSTANT,
)
