"""A branch or loop on a size was frozen."""

from tslint.core.rule import size_rule

BRANCH_ON_SIZE = size_rule(
    "TSL201",
    "branch-on-size",
    summary="A branch on a varying size.",
    help=(
        "move it into a `torch.jit.script_if_tracing` helper, or, if the branch only skips a "
        "step that would change nothing, do that step for every size"
    ),
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        (
            "if the branch only skips a step that would change nothing, do that step for every "
            "size; or choose with `torch.cond`, whose sides must give one shape and change no "
            "state"
        ),
    ),
)

LOOP_OVER_SIZE = size_rule(
    "TSL202",
    "loop-over-size",
    summary="A loop whose length follows a varying size.",
    help=(
        "move the loop into a `torch.jit.script_if_tracing` helper, or, if its rounds are "
        "independent, work on the whole tensor"
    ),
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        ("if its rounds are independent, work on the whole tensor; otherwise export one round"),
    ),
)

MIN_MAX_OF_SIZE = size_rule(
    "TSL203",
    "min-max-of-size",
    summary="Python's `min` or `max` of a varying size.",
    help=(
        "compare in a `torch.jit.script_if_tracing` helper; for whole numbers only, `min(a, "
        "b)` is `(a + b - abs(a - b)) // 2`, and `max` the same with `+ abs`"
    ),
)

SPLIT_OF_VARYING_AXIS = size_rule(
    "TSL204",
    "split-of-varying-axis",
    summary="A split whose number of pieces follows a varying size.",
    help=(
        "split in a `torch.jit.script_if_tracing` helper, or, if no result depends on where "
        "the cuts are, work on the whole tensor"
    ),
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        (
            "if no result depends on where the cuts are, work on the whole tensor or on a fixed "
            "number of slices"
        ),
    ),
)
