"""A branch or loop on a size was frozen."""

from tslint.core.rule import size_rule

BRANCH_ON_SIZE = size_rule(
    "TSL201",
    "branch-on-size",
    summary="A branch on a varying size.",
    help="do the work for every size, or move it into a `torch.jit.script_if_tracing` helper",
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"), "do the work for every size, or choose with `torch.cond`"
    ),
)

LOOP_OVER_SIZE = size_rule(
    "TSL202",
    "loop-over-size",
    summary="A loop whose length follows a varying size.",
    help="work on the whole tensor, or move the loop into a `torch.jit.script_if_tracing` helper",
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(("export", "onnx"), "work on the whole tensor"),
)

MIN_MAX_OF_SIZE = size_rule(
    "TSL203",
    "min-max-of-size",
    summary="Python's `min` or `max` of a varying size.",
    help="write `(a + b - abs(a - b)) // 2` for `min`, and the same with `+ abs` for `max`",
)

SPLIT_OF_VARYING_AXIS = size_rule(
    "TSL204",
    "split-of-varying-axis",
    summary="A split whose number of pieces follows a varying size.",
    help="cut a fixed number of slices, or split in a `torch.jit.script_if_tracing` helper",
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"), "work on the whole tensor, or cut a fixed number of slices"
    ),
)

RULES = (
    BRANCH_ON_SIZE,
    LOOP_OVER_SIZE,
    MIN_MAX_OF_SIZE,
    SPLIT_OF_VARYING_AXIS,
)
