"""Whether a block is the only code that gives its attributes a value worth keeping."""

import ast
import re
from collections.abc import Iterator, Sequence

from tslint.rules.ast_calls import called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.syntax_tree import Syntax, is_store, same

_SET_UP = frozenset({"__init__", "__setstate__", "_apply"})
"""Methods that build, unpickle or move a module."""
_TAKES_A_NAME = frozenset({"setattr", "register_buffer"})
_SHARES_MEMORY = frozenset({"data", "T", "view", "view_as", "detach", "narrow", "select"})
_NOTHING = re.compile(r"None|False|0|-1|\[\]|\{\}|\(\)|\w+\.(empty|zeros)\(0\b.*\)")
_DEEPEST = 6


def written_attributes(syntax: Syntax, block: Sequence[ast.AST]) -> set[str]:
    return {node.attr for node in nodes_in(block, ast.Attribute) if is_written(syntax, node)}


def is_written(syntax: Syntax, node: ast.Attribute) -> bool:
    parent = syntax.parent(node)
    return is_store(node) or (isinstance(parent, ast.Subscript) and is_store(parent))


def require_sole_writer(draft: Draft, block: Sequence[ast.AST]) -> None:
    """An attribute that other code writes too is state, which always refilling it would lose."""
    syntax, own = draft.syntax, set(nodes_in(block, ast.AST))
    for name in sorted(written_attributes(syntax, block)):
        for writer in _writers(syntax, name):
            require(
                writer in own
                or _sets_up(syntax, writer)
                or _is_unrelated(syntax, writer, draft.node),
                "`{}` is not only a cache, as {} writes it too",
                name,
                syntax.statement_of(writer),
            )


def _writers(syntax: Syntax, name: str) -> Iterator[ast.expr]:
    for mention in syntax.mentions(syntax.tree, f".{name}"):
        if not _only_clears(syntax, mention) and _is_changed(syntax, mention, _DEEPEST):
            yield mention
    for call in syntax.facts.nodes[ast.Call]:
        names = (getattr(each, "value", None) for each in call.args[:2])
        if called_name(call) in _TAKES_A_NAME and name in names:
            yield call


def _only_clears(syntax: Syntax, mention: ast.expr) -> bool:
    value = syntax.assigned(mention) if is_store(mention) else None
    return value is not None and bool(_NOTHING.fullmatch(ast.unparse(value)))


def _sets_up(syntax: Syntax, writer: ast.expr) -> bool:
    """Whether it is in a method for that, or in a private one that only such methods call."""

    def method_of(node: ast.AST) -> str:
        return getattr(syntax.function_of(node), "name", "")

    name = method_of(writer)
    callers = set(map(method_of, syntax.mentions(syntax.tree, f".{name}")))
    return name in _SET_UP or (name.startswith("_") and bool(callers) and callers <= _SET_UP)


def _is_changed(syntax: Syntax, node: ast.expr, depth: int) -> bool:
    """Whether it is assigned here, or changed in place through a view or a local name."""
    if is_store(node) or not depth:
        return is_store(node)
    match parent := syntax.parent(node):
        case ast.Attribute(attr=name) if name.endswith("_") and not name.startswith("_"):
            return True
        case ast.Attribute(attr=name) if name in _SHARES_MEMORY:
            return _is_changed(syntax, parent, depth - 1)
        case ast.Subscript(value=head) | ast.Call(func=head) if head is node:
            return _is_changed(syntax, parent, depth - 1)
        case ast.Call(args=[first, *_]) if first is node:
            return called_name(parent).endswith("_")
        case ast.keyword(arg="out"):
            return True
        case ast.Assign([ast.Name() as alias]):
            mentions = syntax.mentions(syntax.scope_of(alias), alias.id)
            uses = (each for each in mentions if syntax.is_read(each))
            return any(_is_changed(syntax, each, depth - 1) for each in uses)
    return False


def _is_unrelated(syntax: Syntax, writer: ast.expr, cured: ast.AST) -> bool:
    """Whether it writes `self` in a class that neither derives from this one nor is its base."""
    one, other = syntax.class_of(writer), syntax.class_of(cured)
    holder = writer.value if isinstance(writer, ast.Attribute) else None
    if not (one and other and holder and same(holder, ast.Name("self"))):
        return False
    return other not in _lineage(syntax, one) and one not in _lineage(syntax, other)


def _lineage(syntax: Syntax, cls: ast.ClassDef) -> list[ast.ClassDef]:
    found = [cls]
    for each in found:
        bases = (syntax.class_named(ast.unparse(base)) for base in each.bases)
        found += [base for base in bases if base and base not in found]
    return found
