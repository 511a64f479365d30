from collections.abc import Iterator

import libcst as cst

from tslint.analysis.events import Enter, Place
from tslint.catalogue.script import UNSCRIPTABLE_SYNTAX
from tslint.rules.check import Problem, check
from tslint.rules.script.compiler import compiled_function, places_in, refusal

_TO_MODULE = "move it to the top level of the module"
_LOOP = "build a list in a `for` loop"
_NAMED = "name each parameter and argument"
_AT_ALL: dict[type, tuple[str, str | None]] = {
    cst.Lambda: ("`lambda`", "define a function at the top level of the module"),
    cst.FunctionDef: ("a nested function", _TO_MODULE),
    cst.ClassDef: ("a nested class", _TO_MODULE),
    cst.Import: ("`import` in a function", _TO_MODULE),
    cst.ImportFrom: ("`import` in a function", _TO_MODULE),
    cst.Try: ("`try`", "test the condition with `if`"),
    cst.Match: ("`match`", "test the condition with `if`"),
    cst.Global: ("`global`", "pass the value as an argument"),
    cst.Yield: ("`yield`", _LOOP),
    cst.NamedExpr: ("`:=`", "assign in a statement of its own"),
    cst.Set: ("a set", "use a list"),
    cst.SetComp: ("a set", "use a list"),
    cst.StarredDictElement: ("`**` in a dict", "set each key"),
}


@check(Enter, dormant=True)
def unscriptable_syntax(entry: Enter) -> Iterator[Problem | None]:
    """The whole function is parsed first, so even `is_scripting()` hides nothing."""
    function = compiled_function(entry.callee)
    if function is None:
        return
    found = [(place, _in_body(place.node)) for place in places_in(entry.callee)]
    for parameter, what in _in_signature(function.params):
        found.append((Place(entry.callee, parameter, parameter.name), what))
    for place, refused in found:
        if refused is not None:
            message = f"TorchScript does not support {refused[0]}"
            yield refusal(UNSCRIPTABLE_SYNTAX, _narrowed(place), message, refused[1])


def _in_signature(parameters: cst.Parameters) -> Iterator[tuple[cst.Param, tuple[str, str]]]:
    for stars, parameter in (("*", parameters.star_arg), ("**", parameters.star_kwarg)):
        if isinstance(parameter, cst.Param):
            yield parameter, (f"`{stars}{parameter.name.value}`", _NAMED)
    for parameter in parameters.kwonly_params:
        if parameter.default is not None:
            yield parameter, ("a keyword-only parameter with a default", "remove the `*`")


def _in_body(node: cst.CSTNode) -> tuple[str, str | None] | None:
    match node:
        case cst.ListComp(for_in=loop) | cst.GeneratorExp(for_in=loop) | cst.DictComp(for_in=loop):
            if loop.inner_for_in:
                return "a comprehension with two `for`s", _LOOP
            return ("a comprehension with `if`", _LOOP) if loop.ifs else None
        case cst.For(orelse=cst.Else()) | cst.While(orelse=cst.Else()):
            return "`else` after a loop", "set a flag in the loop"
        case cst.Arg(star="**"):
            return "`**` in a call", _NAMED
        case cst.AugAssign(operator=cst.FloorDivideAssign()):
            return "`//=`", "write `n = n // k`"
        case cst.FormattedStringExpression() if node.conversion or node.format_spec or node.equal:
            return "`!`, `:` or `=` in an f-string", "leave only the expression in the braces"
    return _AT_ALL.get(type(node))


def _narrowed(place: Place) -> Place:
    """Point at a definition's name, not at all of its lines."""
    node = place.node
    return place.at(node.name) if isinstance(node, cst.FunctionDef | cst.ClassDef) else place
