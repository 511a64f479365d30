"""Uses of the names that torch 2.16 removed, wherever in a file they stand."""

import ast
import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from tslint.analysis.flow import names
from tslint.analysis.flow.state import Run
from tslint.analysis.source.parsing import parse
from tslint.analysis.source.project import Module
from tslint.analysis.values import External
from tslint.catalogue.removed import ADVICE, FOR_A_PART
from tslint.catalogue.source import REMOVED_TORCHSCRIPT
from tslint.core.finding import Finding, Offer, Span
from tslint.core.settings import Settings
from tslint.rules.references import Reference, definitions, full_name, references, scripts_a_part
from tslint.rules.rewrites.syntax_tree import Function, Syntax, end, is_store, start, syntax_of
from tslint.rules.rewrites.unscripting import fix_for
from tslint.rules.source.removal_guards import allows_for_removal

_WORDS = {name.rpartition(".")[2] for name in ADVICE}
_MAY_NAME_ONE = re.compile(rf"jit\b(?!\.(?!(?:{'|'.join(_WORDS)})\b)\w)|script_qconfig")
"""Most files that mention `jit` go on with a name that stays, and need no closer look."""


def removed_names(run: Run, module: Module, settings: Settings) -> Iterator[Finding]:
    source = module.source
    if module.error or not _MAY_NAME_ONE.search(source.text):
        return
    as_written = syntax_of(source)
    syntax = as_written or Syntax(source, parse(source.text))
    stores = filter(is_store, syntax.facts.nodes[ast.Attribute])
    supplied = [(full_name(syntax, each), each) for each in stores if each.attr in _WORDS]
    found = [*references(syntax, ADVICE, partial(_owner, run, module, syntax)), *_modules(syntax)]
    for reference in found:
        node, name = reference
        suppliers = (store for stored, store in supplied if stored == name)
        is_supplied = any(_may_precede(syntax, each, node) for each in suppliers)
        if is_supplied or allows_for_removal(syntax, node):
            continue
        finding = Finding.of(
            REMOVED_TORCHSCRIPT,
            Span(source.path, *syntax.place(start(node)), *syntax.place(end(node))),
            f"`{name}` was removed in torch 2.16",
            settings.targets,
            severity="error" if settings.lacks_torchscript else "note",
            help=FOR_A_PART if _is_for_a_part(syntax, reference, found) else ADVICE[name],
            subject=name,
        )
        fix, why_no_fix = fix_for(syntax, reference, settings) if as_written else Offer()
        yield replace(finding, fix=fix, why_no_fix=why_no_fix)


def _may_precede(syntax: Syntax, store: ast.expr, use: ast.expr | ast.alias) -> bool:
    return store.lineno < use.lineno or syntax.scope_of(store) is not syntax.scope_of(use)


def _owner(run: Run, module: Module, syntax: Syntax, node: ast.expr) -> str:
    """`jit` may come by way of another file of the project, or of its `import *`."""
    name, written = full_name(syntax, node), ast.unparse(node)
    if name.startswith("torch") or not re.fullmatch(r"(\w+\.)*jit", written):
        return name
    first = next(each for each in ast.walk(node) if isinstance(each, ast.Name))
    if not all(isinstance(each, str) for each in definitions(syntax, first)):
        return name
    value = names.dotted_value(run, module, written)
    return value.name if isinstance(value, External) else name


def _modules(syntax: Syntax) -> Iterator[Reference]:
    """Imports from a module that is gone as a whole."""
    for statement in syntax.facts.nodes[ast.ImportFrom]:
        if statement.module in ADVICE and not statement.level:
            yield Reference(statement.names[0], statement.module)


def _is_for_a_part(syntax: Syntax, reference: Reference, found: list[Reference]) -> bool:
    node, name = reference
    if name != "torch.jit.script":
        return False
    if isinstance(node, ast.alias):
        uses = (each for each in found if each.name == name and isinstance(each.node, ast.Name))
        return all(_is_for_a_part(syntax, each, found) for each in uses)
    holder = syntax.parent(node)
    if isinstance(holder, ast.Call) and holder.func is node:
        return scripts_a_part(syntax, holder)
    return isinstance(holder, Function | ast.ClassDef)
