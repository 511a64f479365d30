"""Tensor values left the graph or steered it."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

TENSOR_TO_PYTHON = Rule(
    "TSL301",
    "tensor-to-python",
    summary="A tensor's values turned into Python numbers.",
    help=(
        "keep the tensor, as `t.detach()` so that no new gradient flows: operators and slices "
        "take one with no axes, and compute in its dtype, not in float64"
    ),
    captures=CAPTURES,
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        (
            "keep the tensor, as `t.detach()` so that no new gradient flows, or use a bare "
            "`.item()` and state its range with `torch._check`"
        ),
    ),
    escapes="always",
)

TENSOR_TO_NUMPY = Rule(
    "TSL302",
    "tensor-to-numpy",
    summary="A tensor's values handed to NumPy.",
    help=(
        "do this step outside the model, or use torch operators on `t.detach()`; some differ "
        "from NumPy's, as `std` and `median` do"
    ),
    captures=CAPTURES,
    escapes="always",
)

BRANCH_ON_VALUE = Rule(
    "TSL303",
    "branch-on-value",
    summary="A branch or loop steered by a tensor's values.",
    help=(
        "branch in a `torch.jit.script_if_tracing` helper, or choose with `torch.where`, "
        "which runs both sides: they need one shape, and a NaN in either reaches the "
        "gradients"
    ),
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        (
            "if both sides give one shape, choose with `torch.cond`, which may change no state, "
            "or with `torch.where`, where a NaN in either side reaches the gradients"
        ),
    ),
    escapes="always",
)

UNTRACED_ALIAS = Rule(
    "TSL304",
    "untraced-alias",
    summary="`.data` or a deep copy, which the exporter cannot follow.",
    help=(
        "read with `.detach()`; for `y.data = v` write `y = v.detach() + (y - y.detach())`, "
        "which keeps the gradient, but does not change other names for `y`"
    ),
    captures=CAPTURES,
)

TENSORS_IN_LITERAL = Rule(
    "TSL305",
    "tensors-in-literal",
    summary="Computed tensors copied into a new tensor.",
    help=("use `torch.stack([...]).detach()`, which is on the values' device, not on the CPU"),
    captures=("trace", "script", "export"),
    escapes="always",
)

OUTPUT_MISMATCH = Rule(
    "TSL306",
    "output-mismatch",
    summary="An exported model that differs from eager mode, with no single line to blame.",
    help="look for code that only the exporter runs, and for values that leave torch",
    blamed_elsewhere=True,
)

BAKED_ARGUMENT = Rule(
    "TSL307",
    "baked-argument",
    summary="An argument that is not a tensor, and that differs from call to call.",
    help=(
        "export one file for each value, or pass it as a tensor, such as `torch.tensor(0.5)`, "
        "which holds a float in float32"
    ),
    captures=("trace", "export", "onnx"),
)

CHANGED_RESULTS = Rule(
    "TSL308",
    "changed-results",
    summary="A change after which eager mode no longer gives the results of a git revision.",
    help="make the new code compute what the old did, or name a later revision",
    captures=CAPTURES,
)
