import libcst as cst

from tslint.analysis.events import Output
from tslint.analysis.values import (
    Const,
    Foreign,
    Instance,
    Maybe,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    any_size,
    contents,
    leaves,
)
from tslint.catalogue.trace import UNTRACEABLE_OUTPUT
from tslint.core.targets import CAPTURES, Capture
from tslint.rules.check import GRAPHS, ONNX, TRACE, Problem, check

_Refusal = tuple[str, tuple[Capture, ...]]


@check(Output)
def untraceable_output(output: Output) -> Problem | None:
    refusal = _refusal(output.value, depth=0)
    holds_nothing = all(isinstance(leaf, Const) for leaf in leaves(output.value))
    if refusal is None or (holds_nothing and output.place.conditional):
        return None
    what, targets = refusal
    message = f"the model returns {what}, which cannot be an output"
    return Problem(UNTRACEABLE_OUTPUT, output.place, message, targets, outermost_only=True)


@check(Output)
def fixed_size(output: Output) -> Problem | None:
    """ONNX makes a tensor of a size that varies, but one that does not is a Python `int`."""
    for leaf in leaves(output.value):
        if isinstance(leaf, Size | Sizes) and _has_fixed_size(leaf):
            message = "the model returns a size that never varies, which cannot be an output"
            cure = "return the sizes as a tensor, such as `torch.tensor(x.shape)`"
            return Problem(
                UNTRACEABLE_OUTPUT, output.place, message, ONNX, help=cure, outermost_only=True
            )
    return None


def _has_fixed_size(value: Size | Sizes) -> bool:
    if isinstance(value, Size):
        return not value.likelihood
    return any(not dim.varies for dim in any_size(value).dims)


@check(Output)
def none_by_default(output: Output) -> Problem | None:
    """As in `return logits, loss`, where there is a loss only if targets are given."""
    node, value = output.place.activation.node, output.value
    if not isinstance(value, Seq) or not value.exact or _refusal(value, depth=0):
        return None
    defaults = [parameter.default for parameter in node.params.params] if node else []
    optional = any(isinstance(item, cst.Name) and item.value == "None" for item in defaults)
    if not optional or not any(isinstance(item, Maybe) for item in value.items):
        return None
    message = "without its optional arguments the model returns `None`, which cannot be an output"
    return Problem(
        UNTRACEABLE_OUTPUT, output.place, message, TRACE, severity="warning", outermost_only=True
    )


def _refusal(value: Value, depth: int) -> _Refusal | None:
    if isinstance(value, Const):
        if isinstance(value.value, str):
            return "a string", GRAPHS
        return ("`None`", TRACE) if value.value is None else ("a Python number", ("trace", "onnx"))
    if isinstance(value, Foreign) and value.name.startswith("torch.distributions."):
        return "a distribution", CAPTURES
    if isinstance(value, Instance) and not value.cls.external_bases:
        return f"a `{value.cls.outline.name}`", CAPTURES
    if isinstance(value, Table) and _is_mixed(value):
        return "a dict whose values differ in type", TRACE
    if isinstance(value, Instance) and "typing.NamedTuple" in value.cls.external_bases:
        value = Seq(list(value.attributes.values()))
    certain = isinstance(value, Table) or (isinstance(value, Seq) and value.exact)
    if certain and isinstance(value, Seq | Table) and depth < 3:
        return next(filter(None, (_refusal(item, depth + 1) for item in contents(value))), None)
    return None


def _is_mixed(table: Table) -> bool:
    values = [value for key, value in table.entries.items() if key not in table.optional]
    has_tensor = any(isinstance(value, Tensor) and value.certain for value in values)
    return has_tensor and any(isinstance(value, Seq | Table) for value in values)
