"""A branch or loop on a size was frozen."""

from tslint.core.rule import Rule

BRANCH_ON_SIZE = Rule(
    "TSL201",
    "branch-on-size",
    summary="A branch on a varying size.",
    help="do the work for every size, or move it into a `torch.jit.script_if_tracing` helper",
)

LOOP_OVER_SIZE = Rule(
    "TSL202",
    "loop-over-size",
    summary="A loop whose length follows a varying size.",
    help="work on the whole tensor, or move the loop into a `torch.jit.script_if_tracing` helper",
)

MIN_MAX_OF_SIZE = Rule(
    "TSL203",
    "min-max-of-size",
    summary="Python's `min` or `max` of a varying size.",
    help="write `(a + b - abs(a - b)) // 2` for `min`, and the same with `+ abs` for `max`",
)

SPLIT_OF_VARYING_AXIS = Rule(
    "TSL204",
    "split-of-varying-axis",
    summary="A split whose number of pieces follows a varying size.",
    help="use `chunk` with a fixed count, or a `torch.jit.script_if_tracing` helper",
)

RULES = (
    BRANCH_ON_SIZE,
    LOOP_OVER_SIZE,
    MIN_MAX_OF_SIZE,
    SPLIT_OF_VARYING_AXIS,
)
