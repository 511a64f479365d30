"""Tensor values left the graph or steered it."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

TENSOR_TO_PYTHON = Rule(
    "TSL301",
    "tensor-to-python",
    summary="A tensor's values turned into Python numbers.",
    help="keep the tensor: operators and slices take one with a single element",
    captures=("trace", "script", "export"),
    capture_help={
        "export": "keep the tensor, or use a bare `.item()` and state its range with `torch._check`"
    },
    escapes="always",
)

TENSOR_TO_NUMPY = Rule(
    "TSL302",
    "tensor-to-numpy",
    summary="A tensor's values handed to NumPy.",
    help="use torch operators, or do this step outside the model",
    captures=("trace", "script", "export"),
    escapes="always",
)

BRANCH_ON_VALUE = Rule(
    "TSL303",
    "branch-on-value",
    summary="A branch or loop steered by a tensor's values.",
    help="choose with `torch.where`, or branch in a `torch.jit.script_if_tracing` helper",
    captures=("trace", "export", "onnx"),
    capture_help=dict.fromkeys(("export", "onnx"), "choose with `torch.where` or `torch.cond`"),
    escapes="always",
)

UNTRACED_ALIAS = Rule(
    "TSL304",
    "untraced-alias",
    summary="`.data` or a deep copy, which the exporter cannot follow.",
    help="use `.detach()` to read, `.clone()` to copy, and a new tensor in place of a write",
    captures=CAPTURES,
)

TENSORS_IN_LITERAL = Rule(
    "TSL305",
    "tensors-in-literal",
    summary="Computed tensors copied into a new tensor.",
    help="use `torch.stack`",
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
    help="pass it as a tensor, such as `torch.tensor(0.5)`, or export one file for each value",
    captures=("trace", "export", "onnx"),
)

CHANGED_RESULTS = Rule(
    "TSL308",
    "changed-results",
    summary="A change after which eager mode no longer gives the results of a git revision.",
    help="make the new code compute what the old did, or name a later revision",
    captures=CAPTURES,
)

RULES = (
    TENSOR_TO_PYTHON,
    TENSOR_TO_NUMPY,
    BRANCH_ON_VALUE,
    UNTRACED_ALIAS,
    TENSORS_IN_LITERAL,
    OUTPUT_MISMATCH,
    BAKED_ARGUMENT,
    CHANGED_RESULTS,
)
