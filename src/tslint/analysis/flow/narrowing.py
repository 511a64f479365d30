"""What an undecided test tells about a variable on each of its sides."""

import libcst as cst
from libcst.helpers import get_full_name_for_node

from tslint.analysis.flow.state import Frame
from tslint.analysis.shapes import Origin
from tslint.analysis.values import Maybe, Tensor, Value

Known = dict[str, Value]


def not_none(frame: Frame, test: cst.CSTNode) -> tuple[Known, Known]:
    """The variables that cannot be None where the test holds, and where it does not."""
    match test:
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            return not_none(frame, inner)[::-1]
        case cst.BooleanOperation(left=left, operator=operator, right=right):
            (holds, fails), (holds_too, fails_too) = not_none(frame, left), not_none(frame, right)
            return (holds | holds_too, {}) if type(operator) is cst.And else ({}, fails | fails_too)
        case cst.Comparison(
            left=cst.Name(value=name),
            comparisons=[cst.ComparisonTarget(operator=sign, comparator=cst.Name(value="None"))],
        ) if type(value := frame.variables.get(name)) is Maybe:
            known = {name: value.value}
            return (known, {}) if isinstance(sign, cst.IsNot | cst.NotEqual) else ({}, known)
    return {}, {}


def for_a_tensor_input(frame: Frame, test: cst.CSTNode) -> bool | None:
    """What `isinstance(x, Tensor)` gives for an input of the model that is a tensor."""
    match test:
        case cst.UnaryOperation(operator=cst.Not(), expression=inner):
            outcome = for_a_tensor_input(frame, inner)
            return None if outcome is None else not outcome
        case cst.Call(func=callee, args=[cst.Arg(value=cst.Name(value=name)), *rest]):
            asked = get_full_name_for_node(rest[0].value if rest else callee) or ""
            is_asked = asked.rpartition(".")[2] == ("Tensor" if rest else "is_tensor")
            value = frame.variables.get(name)
            if is_asked and type(value) is Tensor and value.shape.origin is Origin.INPUT:
                return True
    return None
