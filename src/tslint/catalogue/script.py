"""What `torch.jit.script` refuses. A trace meets the same in its scripted helpers."""

from functools import partial

from tslint.core.rule import Rule

_refusal = partial(Rule, captures=("trace", "script"), severity="error", refused_by=("script",))

SCRIPT_FAILURE = _refusal(
    "TSL701",
    "script-failure",
    summary="A model that runs in eager mode but cannot be scripted, saved or loaded.",
    help="rewrite the line in the subset of Python that TorchScript compiles",
    captures=("script",),
)

UNSCRIPTABLE_SYNTAX = _refusal(
    "TSL702",
    "unscriptable-syntax",
    summary="Python syntax that TorchScript does not have.",
    help="use plain loops, named parameters and module-level functions",
)

UNSCRIPTABLE_CALL = _refusal(
    "TSL703",
    "unscriptable-call",
    summary="A function or method that TorchScript cannot compile.",
    help=(
        "use torch operators, or, if the result does not need it, keep the call under `if not "
        "torch.jit.is_scripting():`"
    ),
)

UNTYPED_PARAMETER = _refusal(
    "TSL704",
    "untyped-parameter",
    summary="A parameter whose annotation, or lack of one, does not fit its value.",
    help="annotate it: `int`, `list[Tensor]`, `Optional[Tensor]`",
)

CONFLICTING_TYPE = _refusal(
    "TSL705",
    "conflicting-type",
    summary="A value whose type is not the one that TorchScript has settled on.",
    help="give each variable, argument and result one type on every path",
    blamed_elsewhere=True,
)

UNKNOWN_LENGTH = _refusal(
    "TSL706",
    "unknown-length",
    summary="A shape, list or tensor used where TorchScript needs a tuple.",
    help="keep it a list, and join lists with `+`",
)

UNSCRIPTABLE_VALUE = _refusal(
    "TSL707",
    "unscriptable-value",
    summary="A global or an attribute that a script cannot hold.",
    help=(
        "pass it as an argument, or, if it never changes, set it in `__init__` as a number, "
        "tensor or layer"
    ),
)

DYNAMIC_LAYER_CHOICE = _refusal(
    "TSL708",
    "dynamic-layer-choice",
    summary="A layer that is picked from its container while the model runs.",
    help="loop over all the layers with `enumerate`, `zip` or `.items()`, and test inside the loop",
    captures=("script",),
)
