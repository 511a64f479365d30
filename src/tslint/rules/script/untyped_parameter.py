import re

import libcst as cst

from tslint.analysis.compiling import is_typed_elsewhere
from tslint.analysis.events import Activation, Enter, Place
from tslint.analysis.flow.calls import SCRIPTED_IF_TRACED
from tslint.analysis.source.fragment import named_parameters
from tslint.analysis.values import Size, Value
from tslint.catalogue.script import UNTYPED_PARAMETER
from tslint.rules.check import Problem, check
from tslint.rules.script.compiler import compiled_function, other_than_tensor, refusal

_NEVER_NONE = re.compile(r"(\w+\.)?Tensor|int|float|bool|str")
_WITHOUT_ELEMENTS = re.compile(r"list|tuple|dict|(typing\.)?(List|Tuple|Dict)")


@check(Enter, dormant=True)
def untyped_parameter(entry: Enter) -> Problem | None:
    callee = entry.callee
    function = compiled_function(callee)
    if function is None or is_typed_elsewhere(callee):
        return None
    faults = [
        (parameter, fault)
        for parameter in named_parameters(function.params)
        if (fault := _fault(callee, parameter, entry.parameters.get(parameter.name.value)))
    ]
    if not faults:
        return None
    # One signature is one thing to mend, however many of its parameters are wrong.
    place = Place(callee, function.name, faults[0][0].name)
    return refusal(UNTYPED_PARAMETER, place, "; ".join(fault for _, fault in faults))


def _fault(activation: Activation, parameter: cst.Param, value: Value | None) -> str | None:
    name, default = parameter.name.value, parameter.default
    code = activation.fragment.code
    if parameter.annotation is None:
        if default is not None and _is_literal(default):
            return f"`{name}` counts as a tensor, but its default is `{code(default)}`"
        if type(value) is Size and _is_called_by_a_trace(activation):
            return None  # There a size is a tensor.
        kind = other_than_tensor(value)
        return kind and f"`{name}` counts as a tensor, but is given {kind}"
    annotation = code(parameter.annotation.annotation)
    if _WITHOUT_ELEMENTS.fullmatch(annotation):
        return f"`{name}: {annotation}` does not say what it holds"
    if default is not None and code(default) == "None" and _NEVER_NONE.fullmatch(annotation):
        return f"`{name}: {annotation}` cannot be `None`"
    return None


def _is_called_by_a_trace(activation: Activation) -> bool:
    """Eager mode runs a `script_if_tracing` helper as Python, where any argument will do."""
    decorators = activation.function.decorators if activation.function else frozenset()
    is_traced = all(each.activation.exporter == "trace" for each in activation.callers)
    return is_traced and not decorators.isdisjoint(SCRIPTED_IF_TRACED)


def _is_literal(node: cst.BaseExpression) -> bool:
    if isinstance(node, cst.UnaryOperation):
        return _is_literal(node.expression)
    if isinstance(node, cst.Name):
        return node.value in ("None", "True", "False")
    return isinstance(node, cst.BaseNumber | cst.BaseString | cst.Tuple | cst.List)
