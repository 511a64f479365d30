"""What a fix adds at the top of a file, once: an import, or a small helper function."""

import ast
from itertools import count
from textwrap import indent

from tslint.rules.file_facts import bound_by, identifiers
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.syntax_tree import Function, Syntax, end, is_store


def module_name(draft: Draft, module: str) -> str:
    """What the file calls `torch` or `math`. It is imported if need be."""
    syntax = draft.syntax
    found = _import_of(syntax, module)
    if found and not _is_local(draft, found[0]):
        return found[0]
    is_taken = found or module in {*syntax.facts.bound_names, *syntax.facts.imports}
    require(not is_taken, "the fix needs `{}`, whose name may mean something else here", module)
    statement = _import_place(syntax, module)
    require(syntax.margin(statement) == "")
    is_apart = module != "torch" and "torch" in identifiers(statement)
    draft.insert_lines(statement.lineno, f"import {module}\n" + "\n" * is_apart)
    return module


def functional_name(draft: Draft) -> str:
    """What the file calls `torch.nn.functional`."""
    imports = draft.syntax.facts.imports.items()
    names = (alias for alias, name in imports if name == "torch.nn.functional")
    found = next((each for each in names if not _is_local(draft, each)), None)
    return found or f"{module_name(draft, 'torch')}.nn.functional"


def helper(draft: Draft, name: str, template: str, *, is_last: bool = True) -> str:
    """Defines a function above the file's others. `{torch}` in the template stands for torch.

    Of those that one fix adds, only the last is set off from the code below.
    """
    syntax = draft.syntax
    text = template.format(name=name, torch=module_name(draft, "torch"))
    if name in syntax.facts.identifiers:
        defined = (n for n in syntax.tree.body if isinstance(n, Function) and n.name == name)
        wanted = [_without_docstring(ast.parse(text).body[0])]
        is_ours = list(map(_without_docstring, defined)) == wanted
        require(is_ours, "the fix needs a helper `{}`, and the file has another of that name", name)
        return name
    found = _import_of(syntax, "torch")
    body = syntax.tree.body
    after = body.index(found[1] if found else _import_place(syntax, "torch"))
    while after + 1 < len(body) and _is_preamble(body[after + 1]):
        after += 1
    line = end(body[after])[0]
    following = [*syntax.source.lines[line : line + 2], "", ""]
    spacing = 2 if following[0].strip() else 1 if following[1].strip() else 0
    draft.insert_lines(line + 1, f"\n\n{text}" + "\n" * spacing * is_last)
    return name


def helpers(draft: Draft, templates: dict[str, str]) -> None:
    """As `helper`, for several."""
    new = [name for name in templates if name not in draft.syntax.facts.identifiers]
    for name, template in templates.items():
        helper(draft, name, template, is_last=[name] == new[-1:])


def _import_of(syntax: Syntax, module: str) -> tuple[str, ast.stmt] | None:
    for statement in syntax.tree.body:
        for alias in statement.names if isinstance(statement, ast.Import) else ():
            if alias.name == module or (not alias.asname and alias.name.startswith(f"{module}.")):
                return alias.asname or module, statement
    return None


def _import_place(syntax: Syntax, module: str) -> ast.stmt:
    imports = [
        each
        for each in syntax.tree.body
        if isinstance(each, ast.Import | ast.ImportFrom) and "__future__" not in ast.unparse(each)
    ]
    if not imports:
        raise Unsuitable
    return next((each for each in imports if f" {module}" in ast.unparse(each)), imports[0])


def _is_preamble(statement: ast.stmt) -> bool:
    """Imports and constants. Other top-level code may already call the model."""
    if isinstance(statement, ast.Try | ast.If):
        return all(map(_is_preamble, statement.body))
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        return not any(isinstance(node, ast.Call) for node in ast.walk(statement))
    return isinstance(statement, ast.Import | ast.ImportFrom)


def _without_docstring(function: ast.stmt) -> list[str]:
    parts = ast.iter_child_nodes(function)
    return [
        ast.dump(part)
        for part in parts
        if not isinstance(part, ast.Expr) or not isinstance(part.value, ast.Constant)
    ]


def _is_local(draft: Draft, name: str) -> bool:
    if (function := draft.syntax.function_of(draft.node)) is None:
        return False
    nodes = draft.syntax.nodes(function)
    return name in {
        *(each.id for each in nodes[ast.Name] if is_store(each)),
        *(each.arg for each in nodes[ast.arg]),
        *(each.name for each in (*nodes[ast.FunctionDef], *nodes[ast.ClassDef])),
        *map(bound_by, nodes[ast.alias]),
    }


def unused_name(wanted: str, taken: set[str]) -> str:
    """`wanted`, with a number if it is taken."""
    names = (wanted if number == 1 else f"{wanted}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def scripted_helper(draft: Draft, wanted: str, parameters: list[str], body: str) -> str:
    """Defines a function for one use, just above the class or function of that use."""
    syntax = draft.syntax
    name = unused_name(wanted, syntax.facts.identifiers)
    local = set(map(bound_by, syntax.nodes(draft.function)[ast.alias]))
    require(local.isdisjoint(identifiers(ast.parse(body))))
    top = required(syntax.top_at(draft.node.lineno))
    line = min(each.lineno for each in (top, *getattr(top, "decorator_list", ())))
    while line > 1 and syntax.source.lines[line - 2].startswith("#"):
        line -= 1
    decorator = f"@{module_name(draft, 'torch')}.jit.script_if_tracing"
    text = f"{decorator}\ndef {name}({', '.join(parameters)}):\n{indent(body, '    ')}\n\n\n"
    # It replaces the line's first character, so that two helpers cannot get one name in a round.
    first = syntax.source.lines[line - 1][0]
    draft.edit((line, 0), (line, len(first.encode())), text + first)
    draft.assume(f"TorchScript can compile `{name}`")
    return name
