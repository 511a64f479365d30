"""Turns code that needs TorchScript's removed functions into plain Python."""

import ast
import re
from collections.abc import Callable

from tslint.core.finding import Offer
from tslint.core.settings import Settings
from tslint.rules.ast_calls import called_name, is_open_ended
from tslint.rules.file_facts import has_identifier
from tslint.rules.references import Reference, definitions, references, scripts_a_part
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.futures import calls_in_turn
from tslint.rules.rewrites.syntax_tree import Function, Syntax, end, is_store, removal, same, start
from tslint.rules.rewrites.tensor_arithmetic import is_tensor_arithmetic

_OF_COMPILED = re.compile(
    r"save.*|_save_\w+|code\w*|\w*graph\w*|schema|define|_c|(qualified_|original_)?name"
)
"""The attributes that only a compiled function or module has."""
_TAKES_COMPILED = re.compile(r"save|freeze|optimi[sz]e|convert|compile|export|quantize|bundle")
_NEEDS_COMPILED = "{} may need the compiled form"
_PASSED_AS_IS = re.compile(r"(\w+\.)*(Optional\[)?((\w+\.)*Tensor|bool|str)\]?")


def fix_for(syntax: Syntax, reference: Reference, settings: Settings) -> Offer:
    node, name = reference
    is_import = isinstance(node, ast.alias)
    rewrite = _unused_import if is_import else _REWRITES.get(name)
    if rewrite is None:
        return Offer()
    site = syntax.statement_of(node) if isinstance(node, ast.alias) else node
    draft = Draft(syntax, site, lambda _: (), frozenset(settings.captures))
    try:
        message = rewrite(draft, reference)
    except Unsuitable as blocker:
        return Offer(why_no_fix=blocker.explained())
    if not (settings.lacks_torchscript or is_import):
        draft.assume("you can do without the speed that TorchScript gives on this torch")
    return Offer(draft.finished(message))


def _plain_script(draft: Draft, reference: Reference) -> str:
    holder = draft.syntax.parent(reference.node)
    if isinstance(holder, ast.Call) and holder.func is reference.node:
        return _plain_call(draft, holder)
    if not isinstance(holder, Function | ast.ClassDef):
        raise Unsuitable
    require(reference.node in holder.decorator_list)
    _plain_uses(draft, holder.name)
    if isinstance(holder, ast.ClassDef):
        draft.assume(f"`{holder.name}` works as it did when compiled")
    else:
        # A compiled function in a class is not bound to `self`, and a plain one would be.
        is_static = "staticmethod" in map(ast.unparse, holder.decorator_list)
        require(is_static or not isinstance(draft.syntax.parent(holder), ast.ClassDef))
        _assume_same_results(draft, holder)
        if draft.is_traced:
            return _if_tracing(draft)
    _drop_decorator(draft, draft.node)
    return "drop the decorator"


def _plain_call(draft: Draft, call: ast.Call) -> str:
    syntax = draft.syntax
    require(len(call.args) == 1 and not call.keywords and not is_open_ended(call))
    given, statement = call.args[0], syntax.statement_of(call)
    require(not isinstance(syntax.parent(statement), ast.ClassDef))
    target = statement.targets[0] if isinstance(statement, ast.Assign) else None
    is_rebound = target is not None and same(target, given) and syntax.parent(call) is statement
    is_part = scripts_a_part(syntax, call)
    is_for_speed = is_part or is_rebound or (target and isinstance(given, ast.Call))
    require(is_for_speed, "{} may be scripted to be saved, or to see that it compiles", given)
    require(not isinstance(statement, ast.Expr) or statement.value is not call)
    # A test of the compiled form would go on passing, and test nothing.
    require(not getattr(syntax.function_of(call), "name", "").startswith("test"))
    uses: list[ast.AST] = [call]
    _require_plain(syntax, call)
    if isinstance(target, ast.Name | ast.Attribute):
        word = target.id if isinstance(target, ast.Name) else target.attr
        uses += _plain_uses(draft, word, may_return=is_part)
    if any(use is not given and _is_argument(syntax, use) for use in uses):
        draft.assume("the code that it is passed to takes it uncompiled")
    found = definitions(syntax, given) if isinstance(given, ast.Name) else []
    function = next((each for each in found if isinstance(each, Function)), None)
    if function:
        _assume_same_results(draft, function)
        if draft.is_traced:
            return _if_tracing(draft)
    else:
        draft.assume(f"{draft.quote(given)} works as it did when compiled, and is not saved")
    if is_rebound:
        _drop_statement(draft, statement)
    else:
        draft.replace(call, syntax.text(given))
    return f"use {draft.quote(given)} as it is"


def _if_tracing(draft: Draft) -> str:
    """A trace would freeze the branches and loops of a plain function."""
    node = draft.node
    owner = node.value if isinstance(node, ast.Attribute) else None
    jit = draft.syntax.text(owner) if owner else f"{module_name(draft, 'torch')}.jit"
    draft.replace(node, f"{jit}.script_if_tracing")
    return "compile it only while it is traced"


def _assume_same_results(draft: Draft, function: Function) -> None:
    """The compiler converts numbers, copies lists, and reads a few things in its own way."""
    syntax, given = draft.syntax, function.args
    types = (each.annotation for each in (*given.posonlyargs, *given.args, *given.kwonlyargs))
    is_converted = not all(_PASSED_AS_IS.fullmatch(ast.unparse(each)) for each in types if each)
    if is_converted or "# type:" in syntax.text(function):
        draft.assume("it is given the very types that it names, and changes no list")
    if not is_tensor_arithmetic(syntax, function):
        draft.assume("Python computes what the compiler did, for which a shape is a list")


def _plain_uses(draft: Draft, word: str, *, may_return: bool = True) -> list[ast.AST]:
    """The reads of this name in the file. Raises `Unsuitable` if one needs it compiled."""
    syntax = draft.syntax
    mentions = (*syntax.mentions(syntax.tree, word), *syntax.mentions(syntax.tree, f".{word}"))
    uses: list[ast.AST] = [each for each in mentions if not is_store(each)]
    for use in uses:
        _require_plain(syntax, use)
        require(may_return or not isinstance(syntax.parent(use), ast.Return))
    return uses


def _is_argument(syntax: Syntax, use: ast.AST) -> bool:
    holder = syntax.parent(use)
    return isinstance(holder, ast.keyword) or (isinstance(holder, ast.Call) and use in holder.args)


def _require_plain(syntax: Syntax, use: ast.AST) -> None:
    """Nothing is done with this value that only a compiled one allows."""
    match holder := syntax.parent(use):
        case ast.Attribute(attr=name):
            require(not _OF_COMPILED.fullmatch(name), _NEEDS_COMPILED, holder)
            if name in ("eval", "to", "cpu", "cuda", "half", "float"):
                _require_plain(syntax, syntax.parent(holder))
        case ast.Call(func=function) if function is not use:
            require(not _TAKES_COMPILED.search(called_name(holder)), _NEEDS_COMPILED, holder)
        case ast.Assign() | ast.AnnAssign():  # In a class, a plain function would become a method.
            require(not isinstance(syntax.parent(holder), ast.ClassDef))


def _plain_interface(draft: Draft, reference: Reference) -> str:
    require(reference.node in getattr(draft.syntax.parent(reference.node), "decorator_list", ()))
    draft.not_for("script")
    _drop_decorator(draft, draft.node)
    return "drop the decorator"


def _plain_modules(draft: Draft, _: Reference) -> str:
    """All of the file's at once, since a `script_method` breaks when its base class changes."""
    syntax = draft.syntax
    known = ("script_method", "ScriptModule", "Attribute")
    for node, name in references(syntax, [f"torch.jit.{each}" for each in known]):
        holder = syntax.parent(node)
        if isinstance(node, ast.alias):
            continue
        if name.endswith("script_method"):
            require(isinstance(holder, Function))
            _drop_decorator(draft, node)
        elif name.endswith("Attribute"):  # Only a `ScriptModule` unwraps it.
            if not (isinstance(holder, ast.Call) and holder.args):
                raise Unsuitable
            draft.replace(holder, syntax.text(holder.args[0]))
        elif isinstance(holder, ast.ClassDef) or getattr(holder, "attr", "") == "__init__":
            _require_plain_class(holder if isinstance(holder, ast.ClassDef) else None)
            has_nn = syntax.facts.imports.get("nn") == "torch.nn"
            draft.replace(
                node, "nn.Module" if has_nn else f"{module_name(draft, 'torch')}.nn.Module"
            )
    draft.assume("nothing saves these modules, and they work as they did when compiled")
    return "make plain modules of this file's `ScriptModule` classes"


def _require_plain_class(cls: ast.ClassDef | None) -> None:
    for node in ast.walk(cls) if cls else ():
        match node:
            case ast.Attribute(ast.Name("self"), "define" | "save" | "graph" | "_c"):
                raise Unsuitable
            case ast.Call(ast.Attribute(ast.Call(ast.Name("super")), "__init__"), args, keywords):
                require(not args and not keywords)


def _unused_import(draft: Draft, reference: Reference) -> str:
    syntax, statement, alias = draft.syntax, draft.node, reference.node
    if not isinstance(statement, ast.ImportFrom) or not isinstance(alias, ast.alias):
        raise Unsuitable
    word, listed = alias.asname or alias.name, statement.names
    require(word != "*" and not syntax.mentions(syntax.tree, word))
    if syntax.source.path.name == "__init__.py" or has_identifier(syntax.tree, "^__all__$"):
        draft.assume("no other file imports it from here")
    if len(listed) == 1:
        _drop_statement(draft, statement)
    else:
        draft.edit(*removal(listed, alias))
    return "drop the import, which nothing uses"


def _drop_decorator(draft: Draft, node: ast.expr | ast.stmt) -> None:
    margin, at, _ = draft.syntax.between((node.lineno, 0), start(node)).partition("@")
    require(at and not margin.strip())
    _drop_lines(draft, node, margin)


def _drop_statement(draft: Draft, statement: ast.stmt) -> None:
    if len(draft.syntax.block_of(statement)) == 1:
        draft.replace(statement, "pass")
    else:
        _drop_lines(draft, statement, required(draft.syntax.margin(statement)))


def _drop_lines(draft: Draft, node: ast.expr | ast.stmt, margin: str) -> None:
    """A comment at the end keeps the line."""
    syntax, last = draft.syntax, end(node)[0]
    rest = syntax.rest_of_line(end(node)).lstrip()
    require(not rest or rest.startswith("#"))
    cell = syntax.source.cell_at(last)
    ends_text = last == (
        cell.first_line + len(cell.lines) - 1 if cell else len(syntax.source.lines)
    )
    if rest or ends_text:
        draft.edit((node.lineno, 0), syntax.end_of_line(last), rest and margin + rest)
    else:
        draft.edit((node.lineno, 0), (last + 1, 0), "")


_REWRITES: dict[str, Callable[[Draft, Reference], str]] = {
    "torch.jit.script": _plain_script,
    "torch.jit.script_method": _plain_modules,
    "torch.jit.interface": _plain_interface,
    "torch.jit.fork": calls_in_turn,
    "torch.jit.wait": calls_in_turn,
}
