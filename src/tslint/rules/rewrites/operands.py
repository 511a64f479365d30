"""The arguments of an operator as they are written, under the names that a cure gives them."""

import ast
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from tslint.analysis.values import Foreign, Object
from tslint.catalogue.operators.cures import Cure
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required


@dataclass(frozen=True)
class Operands:
    defaults: Mapping[str, str | None]
    """Every parameter in its order, with the text of its default."""
    written: Mapping[str, ast.expr]
    by_keyword: Collection[str] = ()
    in_place: bool = False
    of_layer: Mapping[str, str] = field(default_factory=dict)
    """The text that reads a parameter from the layer that is called."""

    def text(self, draft: Draft, name: str) -> str:
        given = self.written.get(name)
        return (
            draft.code(given) if given else required(self.of_layer.get(name, self.defaults[name]))
        )


def operands_of(draft: Draft, node: ast.expr | ast.stmt, cure: Cure) -> Operands:
    """Unsuitable where an argument would be lost, or is not what the cure is for."""
    defaults = cure.parameters
    places, keywords, in_place = _arguments(draft, node, cure)
    written = {**dict(zip(defaults, places, strict=False)), **keywords}
    names_all = len(places) <= len(defaults) and written.keys() <= defaults.keys()
    require(cure.code and (cure.repeats_the_call or names_all))
    missing = [name for name, default in defaults.items() if not (default or name in written)]
    of_layer = {name: f"{_layer(draft, node, cure, len(missing))}.{name}" for name in missing}
    for name, default in defaults.items():
        value = ast.unparse(written[name]) if name in written else default or ""
        if name in cure.when:
            require(_literal(value) in cure.when[name])
        elif name in written and cure.would_lose(name):
            require(default is not None and _literal(value) == _literal(default))
    return Operands(defaults, written, keywords.keys(), in_place, of_layer)


def _layer(draft: Draft, node: ast.expr | ast.stmt, cure: Cure, settings: int) -> str:
    """The text of the layer that is called. It must have been built with this many arguments."""
    if not isinstance(node, ast.Call) or not cure.varies or called_name(node) in cure.operators:
        raise Unsuitable
    seen = draft.values(node.func)
    layers = [each for each in seen if isinstance(each, Foreign) and each.children is None]
    require(draft.on_trial or (seen and len(layers) == len(seen)))
    require(all(len(each.args) + len(each.keywords) == settings for each in layers))
    draft.assume("the layer has no hooks")
    return draft.code(node.func, ATOM)


def _literal(text: str) -> object:
    try:
        return ast.literal_eval(text)
    except ValueError:
        raise Unsuitable from None


def _arguments(
    draft: Draft, node: ast.expr | ast.stmt, cure: Cure
) -> tuple[list[ast.expr], dict[str, ast.expr], bool]:
    """By place, with the tensor first; by keyword; and whether it writes to a tensor in use."""
    match node:
        case ast.BinOp(left=left, right=right):
            return [left, right], {}, False
        case ast.Subscript(value=tensor):
            return [tensor], {}, False
        case ast.AugAssign(target=left, value=right):
            return [left, right], {}, True
        case ast.Call(func=function, args=places):
            keywords = {required(each.arg): each.value for each in node.keywords}
            require(not any(isinstance(each, ast.Starred) for each in places))
            name = called_name(node) or ""
            is_operator = name.removesuffix("_") in cure.operators
            if not isinstance(function, ast.Attribute) or _is_module(draft, function.value):
                require(not name.endswith("_"))
                return places, keywords, False
            if not is_operator or _is_layer(draft, function):
                require(any(each[0].isupper() for each in cure.operators))
                return places, keywords, False
            require(cure.takes.startswith("input"))  # `x.where(c, y)` has another order.
            in_place = name.endswith("_") and not _is_fresh(function.value)
            return [function.value, *places], keywords, in_place
    raise Unsuitable


def _is_layer(draft: Draft, function: ast.Attribute) -> bool:
    """It may be named after its operator, as in `self.gelu(x)`."""
    is_own = isinstance(function.value, ast.Name) and function.value.id == "self"
    return is_own or any(isinstance(each, Object) for each in draft.values(function))


def _is_module(draft: Draft, node: ast.expr) -> bool:
    while isinstance(node, ast.Attribute):
        node = node.value
    return isinstance(node, ast.Name) and node.id in draft.syntax.facts.imports


def _is_fresh(node: ast.expr) -> bool:
    name = (called_name(node) or "").removeprefix("new_").removesuffix("_like")
    return name in ("zeros", "ones", "full", "empty", "clone")
