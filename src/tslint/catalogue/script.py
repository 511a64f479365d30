"""What `torch.jit.script` refuses. A trace meets the same in its scripted helpers."""

from tslint.core.rule import Rule

SCRIPT_FAILURE = Rule(
    "TSL701",
    "script-failure",
    summary="A model that runs in eager mode but cannot be scripted, saved or loaded.",
    help="rewrite the line in the subset of Python that TorchScript compiles",
    captures=("script",),
    severity="error",
    refused_by=("script",),
)

UNSCRIPTABLE_SYNTAX = Rule(
    "TSL702",
    "unscriptable-syntax",
    summary="Python syntax that TorchScript does not have.",
    help="use plain loops, named parameters and module-level functions",
    captures=("trace", "script"),
    severity="error",
    refused_by=("script",),
)

UNSCRIPTABLE_CALL = Rule(
    "TSL703",
    "unscriptable-call",
    summary="A function or method that TorchScript cannot compile.",
    help=(
        "use torch operators, or, if the result does not need it, keep the call under `if not "
        "torch.jit.is_scripting():`"
    ),
    captures=("trace", "script"),
    severity="error",
    refused_by=("script",),
)

UNTYPED_PARAMETER = Rule(
    "TSL704",
    "untyped-parameter",
    summary="A parameter whose annotation, or lack of one, does not fit its value.",
    help="annotate it: `int`, `list[Tensor]`, `Optional[Tensor]`",
    captures=("trace", "script"),
    severity="error",
    refused_by=("script",),
)

CONFLICTING_TYPE = Rule(
    "TSL705",
    "conflicting-type",
    summary="A value whose type is not the one that TorchScript has settled on.",
    help="give each variable, argument and result one type on every path",
    captures=("trace", "script"),
    severity="error",
    refused_by=("script",),
    blamed_elsewhere=True,
)

UNKNOWN_LENGTH = Rule(
    "TSL706",
    "unknown-length",
    summary="A shape, list or tensor used where TorchScript needs a tuple.",
    help="keep it a list, and join lists with `+`",
    captures=("trace", "script"),
    severity="error",
    refused_by=("script",),
)

UNSCRIPTABLE_VALUE = Rule(
    "TSL707",
    "unscriptable-value",
    summary="A global or an attribute that a script cannot hold.",
    help=(
        "pass it as an argument, or, if it never changes, set it in `__init__` as a number, "
        "tensor or layer"
    ),
    captures=("trace", "script"),
    severity="error",
    refused_by=("script",),
)

DYNAMIC_LAYER_CHOICE = Rule(
    "TSL708",
    "dynamic-layer-choice",
    summary="A layer that is picked from its container while the model runs.",
    help="loop over all the layers with `enumerate`, `zip` or `.items()`, and test inside the loop",
    captures=("script",),
    severity="error",
    refused_by=("script",),
)

RULES = (
    SCRIPT_FAILURE,
    UNSCRIPTABLE_SYNTAX,
    UNSCRIPTABLE_CALL,
    UNTYPED_PARAMETER,
    CONFLICTING_TYPE,
    UNKNOWN_LENGTH,
    UNSCRIPTABLE_VALUE,
    DYNAMIC_LAYER_CHOICE,
)
