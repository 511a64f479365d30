"""Which function of the file a call runs, and what the file's calls pass to a parameter."""

import ast
from collections.abc import Iterator

from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store, remembered

_KEEP_THE_RESULT = frozenset(
    "staticmethod classmethod script script_if_tracing export ignore no_grad wrap".split()
)


@remembered
def callees(syntax: Syntax, call: ast.Call) -> list[Function]:
    """All that it may run; nothing unless the file defines them all."""
    match call.func:
        case ast.Name(id=name) if not syntax.parameter(call.func):
            is_rebound = any(map(is_store, syntax.mentions(syntax.tree, name)))
            scopes = {syntax.tree, syntax.scope_of(call)}
            found = [] if is_rebound or name in syntax.facts.imports else _defined(scopes, name)
        case ast.Attribute(ast.Name("self"), name) if name in syntax.facts.assigned_attributes:
            built = [syntax.class_named(called_name(each)) for each in built_as(syntax, call.func)]
            methods = [_methods(syntax, each, "forward") for each in built]
            found = [each for own in methods for each in own] if all(methods) else []
        case ast.Attribute(ast.Name("self"), name) if _methods(syntax, syntax.class_of(call), name):
            found = _defined({n for n in syntax.tree.body if isinstance(n, ast.ClassDef)}, name)
        case _:
            return []
    return found if all(_returns_as_written(syntax, each) for each in found) else []


def built_as(syntax: Syntax, member: ast.expr) -> list[ast.expr]:
    """What the class assigns to `self.name`; nothing if some of it is out of sight."""
    owner = syntax.class_of(member)
    match member:
        case ast.Attribute(ast.Name("self"), name) if owner:
            stores = filter(is_store, syntax.mentions(owner, f".{name}"))
            values = list(map(syntax.assigned, stores))
            return [] if None in values else [each for each in values if each]
    return []


def _defined(scopes: set[ast.AST], name: str) -> list[Function]:
    members = (each for scope in scopes for each in getattr(scope, "body", ()))
    return [each for each in members if isinstance(each, Function) and each.name == name]


def _methods(syntax: Syntax, cls: ast.ClassDef | None, name: str) -> list[Function]:
    """Its own, or those that it inherits within the file."""
    if cls is None:
        return []
    bases = (syntax.class_named(ast.unparse(base)) for base in cls.bases)
    earlier = (base for base in bases if base and base.lineno < cls.lineno)
    return _defined({cls}, name) or [n for base in earlier for n in _methods(syntax, base, name)]


@remembered
def _returns_as_written(syntax: Syntax, function: Function) -> bool:
    names = (ast.unparse(getattr(each, "func", each)) for each in function.decorator_list)
    yields = any(syntax.nodes(function)[kind] for kind in (ast.Yield, ast.YieldFrom))
    return not yields and all(name.rpartition(".")[2] in _KEEP_THE_RESULT for name in names)


def results(function: ast.AST) -> Iterator[ast.expr]:
    for child in ast.iter_child_nodes(function):
        if isinstance(child, ast.Return) and child.value:
            yield child.value
        elif not isinstance(child, Function | ast.ClassDef | ast.expr):
            yield from results(child)


def positional(function: Function) -> list[ast.arg]:
    """The parameters that a call fills by position."""
    parameters = [*function.args.posonlyargs, *function.args.args]
    return parameters[bool(parameters) and parameters[0].arg in ("self", "cls") :]


def is_private(syntax: Syntax, function: Function) -> bool:
    """Whether all its callers may be taken to be in the file."""
    is_marked = function.name.startswith("_") and not function.name.endswith("__")
    return is_marked or syntax.function_of(function) is not None


def passed(syntax: Syntax, function: Function, parameter: ast.arg) -> Iterator[ast.expr | None]:
    """Its default, and the argument of each call in the file; None for one that is out of sight."""
    signature, ordered = function.args, positional(function)
    defaults: dict[ast.arg, ast.expr | None] = {
        **dict(zip(ordered[::-1], signature.defaults[::-1], strict=False)),
        **dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True)),
    }
    if default := defaults.get(parameter):
        yield default
    position = ordered.index(parameter) if parameter in ordered else None
    owner, names = syntax.parent(function), [function.name]
    if function.name == "__init__" and isinstance(owner, ast.ClassDef):
        names = [owner.name]
        mentions = syntax.mentions(syntax.tree, owner.name)
        if any(isinstance(syntax.parent(each), ast.ClassDef) for each in mentions):
            names.append("__init__")
    elif function.name in ("forward", "__call__") or not _returns_as_written(syntax, function):
        yield None
    for word in (spelling for name in names for spelling in (name, f".{name}")):
        for mention in syntax.mentions(syntax.tree, word):
            call = syntax.parent(mention)
            if isinstance(call, ast.Call) and call.func is mention and not _is_shifted(call):
                if value := argument(call, position, parameter.arg):
                    yield value
            elif (
                not isinstance(call, ast.ClassDef | ast.Attribute) and called_name(call) != "super"
            ):
                yield None


def _is_shifted(call: ast.Call) -> bool:
    """Whether positions may not be what they seem, as in `Base.method(self, x)`."""
    passes_self = isinstance(call.func, ast.Attribute) and any(
        ast.unparse(each) == "self" for each in call.args[:1]
    )
    return passes_self or is_open_ended(call)
