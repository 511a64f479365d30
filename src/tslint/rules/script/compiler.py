"""How TorchScript's compiler sees functions and values, for the rules of this family."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import libcst as cst

from tslint.analysis.events import Activation, Place
from tslint.analysis.library.layers import kind_of
from tslint.analysis.source.fragment import walk
from tslint.analysis.values import (
    Const,
    Device,
    External,
    Foreign,
    Instance,
    Object,
    OneOf,
    Plain,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    present,
)
from tslint.core.rule import Rule
from tslint.rules.check import Note, Problem

_STATEMENTS = (cst.BaseSmallStatement, cst.BaseCompoundStatement)
_LISTS = (cst.List, cst.ListComp, cst.GeneratorExp)
_NUMBERS = {"int": "an `int`", "len": "an `int`", "float": "a `float`"}


def refusal(
    rule: Rule, place: Place, message: str, cure: str | None = None, *notes: Note
) -> Problem | None:
    """The compiler reads checks, logs and training code too, so none of them is exempt."""
    if compiled_function(place.activation) is None:
        return None
    severity = rule.severity if place.dormant else None
    return Problem(
        rule, place, message, ("script",), notes, cure, severity, even_in_checks=True, fallback=True
    )


def compiled_function(activation: Activation) -> cst.FunctionDef | None:
    """None for a lambda or a nested function: that it exists is the one fault to report."""
    function, node = activation.function, activation.node
    if activation.exporter != "script" or function is None or function.local:
        return None
    is_method_of_layer = function.owner is not None and function.owner.is_module
    if activation.phase == "forward" and function.name == "__init__" and is_method_of_layer:
        return None  # Likewise for a layer that `forward` builds.
    return node if isinstance(node, cst.FunctionDef) else None


def places_in(activation: Activation) -> Iterator[Place]:
    """Every node in the body of a function that is compiled."""
    function = compiled_function(activation)
    if function is None:
        return
    statement: cst.CSTNode = function
    for node in walk(function.body):
        if isinstance(node, _STATEMENTS):
            statement = node
        yield Place(activation, statement, node)


def callee_of(activation: Activation, node: cst.CSTNode) -> str:
    """The name of the outside function that this node calls, or nothing."""
    callee = activation.values.get(node.func) if isinstance(node, cst.Call) else None
    return callee.name if isinstance(callee, External) else ""


@dataclass(frozen=True)
class Locals:
    assigned: dict[str, list[cst.BaseExpression | None]]
    """What each local name is set to; None where it is bound by other than `name = value`."""

    def always(self, name: str, kinds: tuple[type, ...]) -> bool:
        return name in self.assigned and all(isinstance(v, kinds) for v in self.assigned[name])


def locals_of(activation: Activation) -> Locals:
    return _locals(activation.node) if activation.node else Locals({})


@lru_cache(maxsize=256)
def _locals(function: cst.CSTNode) -> Locals:
    assigned: dict[str, list[cst.BaseExpression | None]] = {}
    for node in walk(function):
        targets: list[cst.CSTNode] = []
        match node:
            case cst.Assign(targets=[cst.AssignTarget(target=cst.Name(value=name))]):
                assigned.setdefault(name, []).append(node.value)
            case cst.Assign():
                targets = [each.target for each in node.targets]
            case cst.AnnAssign() | cst.For() | cst.CompFor() | cst.NamedExpr():
                targets = [node.target]
            case cst.Param() | cst.AsName() | cst.ImportAlias() | cst.FunctionDef():
                targets = [node.name]
        for name in (name for target in targets for name in bound_names(target)):
            assigned.setdefault(name, []).append(None)
    return Locals(assigned)


def bound_names(target: cst.CSTNode) -> Iterator[str]:
    if isinstance(target, cst.Name):
        yield target.value
    elif isinstance(target, cst.Tuple | cst.List):
        for element in target.elements:
            yield from bound_names(element.value)


def is_list(activation: Activation, node: cst.CSTNode) -> bool:
    """Whether the compiler is sure to see a list, whose length is no part of its type."""
    value = activation.values.get(node)
    if isinstance(node, cst.Name) and locals_of(activation).always(node.value, _LISTS):
        return True
    if isinstance(value, Seq):
        listed = value.kind == "size" or (isinstance(node, cst.Call) and value.split_by is not None)
        return listed or isinstance(node, _LISTS)
    return isinstance(value, Sizes)


def is_tensor(value: Value | None) -> bool:
    return isinstance(value, Tensor) and value.certain


def is_layer(value: Value | None) -> bool:
    value = value and present(value)
    if isinstance(value, OneOf):
        return all(map(is_layer, value.options))
    if isinstance(value, Foreign):
        return bool(kind_of(value))
    return isinstance(value, Instance) and value.cls.is_module


def holds_layers(value: Value | None) -> bool:
    """Whether it is an `nn.Sequential`, `ModuleList` or `ModuleDict`."""
    if isinstance(value, Foreign) and kind_of(value) == "ParameterList":
        return False
    return isinstance(value, Object) and value.children is not None


def other_than_tensor(value: Value | None) -> str | None:
    """What the value is, in words, if it is sure not to be a tensor."""
    if isinstance(value, Const):
        name = type(value.value).__name__
        return "`None`" if value.value is None else _NUMBERS.get(name, f"a `{name}`")
    if isinstance(value, Size):
        return {"fraction": "a `float`", "test": "a `bool`", "match": "a `bool`"}.get(
            value.form, "an `int`"
        )
    if isinstance(value, Plain):
        return _NUMBERS.get(value.frozen_by.name) if value.frozen_by else None
    if isinstance(value, Seq):
        # Where a tensor and a list meet, the analysis keeps the list.
        unsure = not value.exact and any(isinstance(i, Tensor) and not i.sure for i in value.items)
        return None if unsure else "a tuple" if value.kind == "tuple" else "a list"
    kinds: dict[type, str] = {Sizes: "a list", Table: "a dict", Device: "a device"}
    return kinds.get(type(value))
