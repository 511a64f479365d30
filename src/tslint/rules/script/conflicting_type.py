from collections.abc import Iterator

import libcst as cst

from tslint.analysis.events import Activation, Call, Compile, Enter, Place
from tslint.analysis.source.fragment import named_parameters
from tslint.analysis.values import Const, Seq, Tensor, Value, is_none, present
from tslint.catalogue.script import CONFLICTING_TYPE
from tslint.rules.check import Problem, check, operators
from tslint.rules.phrases import called, quote
from tslint.rules.script.compiler import (
    compiled_function,
    is_layer,
    is_tensor,
    locals_of,
    other_than_tensor,
    places_in,
    refusal,
)
from tslint.rules.script.scopes import Scopes

_NO_TRUTH = "is a layer or `None`, and TorchScript finds no truth in either"
# Parameters that eager mode lets an `int` stand in for.
_FLOAT_PARAMETERS = {
    "interpolate": (2, "scale_factor"),
    "pad": (3, "value"),
    "normalize": (1, "p"),
    "dropout": (1, "p"),
}


@check(Enter, dormant=True)
def across_blocks(entry: Enter) -> Iterator[Problem | None]:
    if function := compiled_function(entry.callee):
        scopes = Scopes(entry.callee, function)
        yield from _retyped(entry.callee, scopes)
        yield from _unbound(scopes)
        if not function.returns:
            yield _mixed_returns(entry.callee, scopes.returns)


def _retyped(activation: Activation, scopes: Scopes) -> Iterator[Problem | None]:
    for first, place, value in scopes.rebindings:
        name, later = place.code(), activation.values.get(value)
        note = (place, f"`{name}` is set again here")
        if isinstance(first.value, cst.Name) and first.value.value == "None":
            if isinstance(later, Tensor) or (not is_none(later) and other_than_tensor(later)):
                message = f"`{name}` starts as `None`, so an inner block cannot give it a value"
                cure = f"declare its type, as in `{name}: Optional[Tensor] = None`"
                yield refusal(CONFLICTING_TYPE, first.place, message, cure, note)
        elif isinstance(first.value, cst.Integer | cst.Float) and is_tensor(later):
            message = f"`{name}` starts as a number, so an inner block cannot make it a tensor"
            cure = (
                "start from a tensor with the same value, shaped and typed as the result, such as "
                "`torch.zeros_like(x)` for 0"
            )
            yield refusal(CONFLICTING_TYPE, first.place, message, cure, note)


def _unbound(scopes: Scopes) -> Iterator[Problem | None]:
    for binding, read in scopes.unbound_reads:
        message = f"`{read.code()}` is not set on every path that leads here"
        cure = "set it before the branch or loop"
        yield refusal(CONFLICTING_TYPE, read, message, cure, (binding.place, "it is set here"))


def _mixed_returns(activation: Activation, returns: list[Place]) -> Problem | None:
    kinds: dict[str, Place] = {}
    for place in returns:
        value = activation.values.get(place.node)
        if is_tensor(value):
            kinds.setdefault("a tensor", place)
        elif isinstance(value, Seq) and isinstance(place.node, cst.Tuple) and value.exact:
            kinds.setdefault(f"a tuple of {len(value.items)}", place)
    if len(kinds) < 2:
        return None
    (first, earlier), (second, place), *_ = kinds.items()
    message = f"`{activation.name}` returns {second} here, and {first} on another path"
    cure = "return the same type on every path"
    return refusal(CONFLICTING_TYPE, place, message, cure, (earlier, f"{first} is returned here"))


@check(Enter, dormant=True)
def layer_as_condition(entry: Enter) -> Iterator[Problem | None]:
    for place in places_in(entry.callee):
        match place.node:
            case cst.If(test=cst.Attribute() as test) | cst.IfExp(test=cst.Attribute() as test):
                value, at = entry.callee.values.get(test), place.at(test)
                if value and (is_layer(value) or is_none(value)):
                    message = f"{quote(at)} {_NO_TRUTH}"
                    yield refusal(CONFLICTING_TYPE, at, message, "test it with `is not None`")


@check(Compile, dormant=True)
def appended_to_empty_list(event: Compile) -> Problem | None:
    match event.place.node:
        case cst.Call(
            func=cst.Attribute(value=cst.Name(value=name), attr=cst.Name(value="append")),
            args=[cst.Arg(value=item)],
        ):
            starts = locals_of(event.place.activation).assigned.get(name, [None])
            kind = other_than_tensor(event.value_of(item))
            if kind and all(isinstance(start, cst.List) and not start.elements for start in starts):
                message = f"`{name} = []` makes a list of tensors, but it is given {kind}"
                cure = f"declare its type, as in `{name}: list[int] = []`"
                return refusal(CONFLICTING_TYPE, event.place, message, cure)
    return None


@check(Call, operators(_FLOAT_PARAMETERS), dormant=True)
def int_for_float(call: Call) -> Problem | None:
    position, keyword = _FLOAT_PARAMETERS[call.short_name]
    if not _is_int(call.argument(position, keyword)) or _is_declared(call, position, keyword):
        return None
    message = f"`{keyword}` of {called(call)} must be a `float`, but is an `int`"
    return refusal(CONFLICTING_TYPE, call.place, message, "write it as a float: `2.0` for `2`")


def _is_declared(call: Call, position: int, keyword: str) -> bool:
    """Whether the argument is a parameter passed on: `value: float = 0` makes a float of the 0."""
    node, function = call.place.node, compiled_function(call.place.activation)
    if not isinstance(node, cst.Call) or function is None:
        return False
    names = {parameter.name.value for parameter in named_parameters(function.params)}
    return any(
        isinstance(argument.value, cst.Name) and argument.value.value in names
        for index, argument in enumerate(node.args)
        if (argument.keyword.value == keyword if argument.keyword else index == position)
    )


def _is_int(value: Value | None) -> bool:
    value = value and present(value)
    if isinstance(value, Seq):
        return value.exact and any(map(_is_int, value.items))
    return isinstance(value, Const) and type(value.value) is int
