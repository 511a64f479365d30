"""What `torch.jit.trace` refuses."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

UNTRACEABLE_OUTPUT = Rule(
    "TSL601",
    "untraceable-output",
    summary="An output that is not a tensor or a tuple of tensors.",
    help=(
        "return tensors, in a tuple or a `NamedTuple`; a wrapper that does so leaves the "
        "model's callers as they are"
    ),
    captures=CAPTURES,
    severity="error",
    capture_help={
        "export": (
            "return tensors, in a plain tuple; a wrapper that does so leaves the model's callers "
            "as they are"
        )
    },
    blamed_elsewhere=True,
)

PYTHON_AUTOGRAD_FUNCTION = Rule(
    "TSL602",
    "python-autograd-function",
    summary="A `torch.autograd.Function`, which cannot be saved.",
    help=(
        "use plain operators under `torch.jit.is_tracing()`, as they lose its `backward`; "
        "`f(x).detach() + (x - x.detach())` keeps a straight-through gradient"
    ),
    captures=("trace", "script"),
    severity="error",
    refused_by=("trace",),
)

UNTRACEABLE_SIZE_OPERATION = Rule(
    "TSL603",
    "untraceable-size-operation",
    summary="An operation that takes an `int` but not a traced size.",
    help=(
        "use `//` and `%` on sizes, and pass sizes in a tuple; `//` rounds down, where "
        "`round` takes the nearest number, and the even one at a half"
    ),
    captures=CAPTURES,
    severity="error",
    capture_help=dict.fromkeys(
        ("export", "onnx"),
        (
            "use `//` and `%` on sizes; `//` rounds down, where `round` takes the nearest number, "
            "and the even one at a half"
        ),
    ),
    refused_by=("trace",),
)

UNREGISTERED_MODULE = Rule(
    "TSL604",
    "unregistered-module",
    summary="A layer that is not registered as a submodule.",
    help=(
        "hold layers in attributes, `nn.ModuleList` or `nn.ModuleDict`; they then join "
        "`state_dict` and `parameters()`, and follow `train()` and `to()`"
    ),
    captures=("trace", "script"),
    severity="error",
    blamed_elsewhere=True,
)

UNTRACEABLE_CALL = Rule(
    "TSL605",
    "untraceable-call",
    summary="A call that the tracer refuses.",
    help="use `torch.where`, `torch._assert` or `scatter`, or skip it if `torch.jit.is_tracing()`",
    captures=("trace", "script"),
    severity="error",
    capture_help={
        "script": ("choose with `torch.where`, where a NaN in either side reaches the gradients")
    },
    refused_by=("trace",),
)

TRACE_FAILURE = Rule(
    "TSL606",
    "trace-failure",
    summary="A model that runs in eager mode but cannot be traced, saved or loaded.",
    help="change the line that the error names; the evidence has torch's message",
    severity="error",
)
