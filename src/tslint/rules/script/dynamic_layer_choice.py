from collections.abc import Iterator, Sequence

import libcst as cst

from tslint.analysis.compiling import constants_of, may_be_static
from tslint.analysis.events import Activation, Enter, Place
from tslint.analysis.flow.statements import else_block
from tslint.catalogue.script import DYNAMIC_LAYER_CHOICE
from tslint.rules.check import Problem, check
from tslint.rules.phrases import quote
from tslint.rules.script.compiler import callee_of, holds_layers, is_list, places_in, refusal


@check(Enter, dormant=True)
def dynamic_layer_choice(entry: Enter) -> Iterator[Problem | None]:
    return (_computed_index(place) or _uneven_loop(place) for place in places_in(entry.callee))


def _computed_index(place: Place) -> Problem | None:
    activation = place.activation
    match place.node:
        case cst.Subscript(value=layers, slice=[cst.SubscriptElement(slice=cst.Index(value=key))]):
            # Annotated with a module interface, the lookup is left to run time.
            typed = isinstance(place.statement, cst.AnnAssign)
            computed = not typed and not _is_constant(activation, key)
            if computed and holds_layers(activation.values.get(layers)):
                message = f"{quote(place, layers)} can be indexed only by a literal"
                return refusal(DYNAMIC_LAYER_CHOICE, place, message)
    return None


def _is_constant(activation: Activation, key: cst.BaseExpression) -> bool:
    if isinstance(key, cst.UnaryOperation):
        return _is_constant(activation, key.expression)
    if isinstance(key, cst.Attribute):
        return key.attr.value in constants_of(activation.owner)
    return isinstance(key, cst.Integer | cst.SimpleString)


def _uneven_loop(place: Place) -> Problem | None:
    """A loop over layers is unrolled, so all of its rounds must be known beforehand."""
    activation, loop = place.activation, place.node
    if not isinstance(loop, cst.For):
        return None
    sources = list(_sources(activation, loop.iter))
    if not any(holds_layers(activation.values.get(source)) for source in sources):
        return None
    for source in sources:
        if is_list(activation, source):
            message = f"layers cannot be zipped with the list {quote(place, source)}"
            cure = "`enumerate` the layers, and index the list"
            return refusal(DYNAMIC_LAYER_CHOICE, place.at(source), message, cure)
    for jump in _jumps(activation, loop.body.body):
        message = f"a loop over layers cannot `{type(jump).__name__.lower()}`"
        return refusal(DYNAMIC_LAYER_CHOICE, Place(activation, jump, jump), message)
    return None


def _sources(activation: Activation, node: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if isinstance(node, cst.Call) and callee_of(activation, node) in ("zip", "enumerate"):
        for argument in node.args:
            yield from _sources(activation, argument.value)
    else:
        yield node


def _jumps(activation: Activation, block: Sequence[cst.CSTNode]) -> Iterator[cst.CSTNode]:
    for node in block:
        if isinstance(node, cst.Break | cst.Continue):
            yield node
        elif isinstance(node, cst.SimpleStatementLine):
            yield from _jumps(activation, node.body)
        elif isinstance(node, cst.If) and not may_be_static(activation, node.test):
            yield from _jumps(activation, [*node.body.body, *else_block(node)])
