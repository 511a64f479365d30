"""What `torch.jit.script` refuses."""

from tslint.core.rule import Rule

SCRIPT_FAILURE = Rule(
    "TSL701",
    "script-failure",
    summary="A model that runs in eager mode but cannot be scripted, saved or loaded.",
    help="rewrite the line in the subset of Python that TorchScript compiles",
    targets=("script",),
    severity="error",
)

RULES = (SCRIPT_FAILURE,)
