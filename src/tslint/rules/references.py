"""Finds where a file names something from a library, however that was imported or renamed."""

import ast
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import children
from tslint.rules.file_facts import bound_by, meaning_of
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store, remembered

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
_MOST_RENAMINGS = 8
_OF_A_FUNCTION = re.compile(r"^(f|fn|func|function|method|cls)\b|_(fn|func)\b|Callable")

Definition = str | ast.AST
"""What binds a name: the full name that an import gives it, or else the node."""


class Reference(NamedTuple):
    node: ast.expr | ast.alias
    name: str


def references(
    syntax: Syntax,
    names: Collection[str],
    owner_of: Callable[[ast.expr], str] | None = None,
) -> Iterator[Reference]:
    """Each read and each import of these full names.

    `owner_of` gives the full name of what stands before a dot, where other files decide it.
    """
    nodes = syntax.facts.nodes
    owner_of = owner_of or (lambda node: full_name(syntax, node))
    last_parts = {name.rpartition(".")[2] for name in names}
    found = [
        Reference(node, f"{owner_of(node.value)}.{node.attr}")
        for node in nodes[ast.Attribute]
        if node.attr in last_parts and not is_store(node)
    ]
    for call in nodes[ast.Call]:
        match call:
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(name)]) if name in last_parts:
                found.append(Reference(call, f"{owner_of(owner)}.{name}"))
    words = set(last_parts)
    for statement in (*nodes[ast.Import], *nodes[ast.ImportFrom]):
        for alias in statement.names:
            name = alias.name if type(statement) is ast.Import else meaning_of(statement, alias)
            found.append(Reference(alias, name))
            words.update([alias.asname] if name in names else ())
    for node in nodes[ast.Name]:
        if node.id in words and not is_store(node):
            found += [Reference(node, name) for name in _imports_behind(syntax, node, names)]
    return (each for each in found if each.name in names)


def full_name(syntax: Syntax, node: ast.AST, renamings: int = _MOST_RENAMINGS) -> str:
    """`torch.jit` for `j`, after `import torch.jit as j` or `j = torch.jit`. Else nothing."""
    if isinstance(node, ast.Attribute):
        owner = full_name(syntax, node.value, renamings)
        return owner and f"{owner}.{node.attr}"
    if isinstance(node, ast.Call) and called_name(node) in ("import_module", "importorskip"):
        return next((str(each.value) for each in node.args[:1] if type(each) is ast.Constant), "")
    if not isinstance(node, ast.Name) or not renamings:
        return ""
    meanings = {
        each if isinstance(each, str) else full_name(syntax, _assigned(syntax, each), renamings - 1)
        for each in definitions(syntax, node)
        if isinstance(each, str) or not _stands_in(syntax, each)
    }
    return meanings.pop() if len(meanings) == 1 else ""


def definitions(syntax: Syntax, name: ast.Name) -> list[Definition]:
    """All that binds this name, in the scope where Python finds it."""
    inner: ast.AST = name
    is_innermost = True
    for scope in syntax.ancestors(name):
        # Decorators and bases are read outside the scope, and a class's is closed to its methods.
        is_inside = isinstance(scope, ast.Module | ast.Lambda) or (
            isinstance(scope, Function | ast.ClassDef) and inner in scope.body
        )
        is_open = is_inside and (is_innermost or not isinstance(scope, ast.ClassDef))
        if is_open and (found := _bindings(syntax, scope).get(name.id)):
            return found
        inner, is_innermost = scope, is_innermost and not is_inside
    return []


def scripts_a_part(syntax: Syntax, call: ast.Call) -> bool:
    """Whether this call of `script` compiles a helper or a layer, and exports no model."""
    function = syntax.function_of(call)
    if function and function.name == "__init__":
        return True
    given = call.args[0] if call.args else ast.Pass()
    found = definitions(syntax, given) if isinstance(given, ast.Name) else []
    if any(isinstance(each, Function | ast.ClassDef) for each in found):
        return True
    # These are seldom a whole model, unless they go on to be saved.
    made_by = full_name(syntax, given.func) if isinstance(given, ast.Call) else ""
    is_layer = made_by.startswith("torch.nn.") and not made_by.endswith("Sequential")
    is_function = any(type(each) is ast.arg and _holds_function(syntax, each) for each in found)
    is_imported = bool(full_name(syntax, given)) or any(isinstance(each, str) for each in found)
    return (is_layer or is_function or is_imported) and not syntax.facts.names("save")


def _holds_function(syntax: Syntax, parameter: ast.arg) -> bool:
    """By its name or annotation, or because the file uses its function as a decorator."""
    owner = getattr(syntax.parent(syntax.parent(parameter)), "name", "")
    uses = syntax.mentions(syntax.tree, owner)
    decorates = any(use in getattr(syntax.parent(use), "decorator_list", ()) for use in uses)
    return decorates or bool(_OF_A_FUNCTION.search(ast.unparse(parameter)))


def _imports_behind(syntax: Syntax, node: ast.Name, names: Collection[str]) -> set[str]:
    """Nothing where the file has a definition of its own to fall back on."""
    if found := definitions(syntax, node):
        is_imported = len(set(found)) == 1 and isinstance(found[0], str)
        return {str(found[0])} if is_imported else set()
    stars = _bindings(syntax, syntax.tree).get("*", ())
    return {str(star).removesuffix("*") + node.id for star in stars}.intersection(names)


def _stands_in(syntax: Syntax, binding: ast.AST) -> bool:
    """Whether it only holds the place of an optional import, as `torch = None` does."""
    value = _assigned(syntax, binding)
    is_none = isinstance(value, ast.Constant) and value.value is None
    return is_none or any(type(each) is ast.ExceptHandler for each in syntax.ancestors(binding))


def _assigned(syntax: Syntax, binding: ast.AST) -> ast.AST:
    value = syntax.assigned(binding) if isinstance(binding, ast.Name) else None
    return value or ast.Pass()


@remembered
def _bindings(syntax: Syntax, scope: ast.AST) -> dict[str, list[Definition]]:
    found: defaultdict[str, list[Definition]] = defaultdict(list)
    pending = children(scope)
    for node in pending:
        match node:
            case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
                for each in aliases:
                    found[bound_by(each)].append(meaning_of(node, each))
            case (
                ast.FunctionDef(name)
                | ast.AsyncFunctionDef(name)
                | ast.ClassDef(name)
                | ast.arg(name)
            ):
                found[name].append(node)
            case ast.Name(name) if is_store(node):
                found[name].append(node)
        if not isinstance(node, _SCOPES):
            pending += children(node)
    return dict(found)
