"""Where a value comes from, through names, attributes, helpers and containers of its file."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto

from tslint.analysis.library.vocabulary import TENSOR_METHODS
from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.facts import callers
from tslint.rules.rewrites.facts.reaching import reaching
from tslint.rules.rewrites.syntax_tree import Function, Syntax, is_store, number, remembered

_DEEPEST = 8
_MOST_STEPS = 200
_SEQUENCES = frozenset("list List tuple Tuple Sequence".split())


class Mark(Enum):
    UNSEEN = auto()
    """It comes from code that is out of sight."""
    OPEN = auto()
    """Other code may supply a value besides those in sight: a caller, or an assignment."""
    OVERRIDABLE = auto()
    """A subclass may return another value, though of the same type."""
    SIZE = auto()
    """An element of a shape."""


@dataclass(frozen=True)
class Element:
    """Of something that is not written out as a container, such as a tensor or a range."""

    container: ast.expr


@dataclass(frozen=True)
class Declared:
    """An annotation gives it the type `int`, `float` or `tensor`."""

    kind: str
    origins: tuple["Origin", ...]


Origin = ast.expr | Mark | Element | Declared


@dataclass(frozen=True)
class _Lookup:
    """The keys by which the value is taken out of nested containers. None stands for any key."""

    keys: tuple[object, ...] = ()
    is_exposed: bool = False
    """Whether other code could have changed the container, if it is a list or a dict."""
    depth: int = _DEEPEST
    steps: Iterator[int] = field(default_factory=lambda: iter(range(_MOST_STEPS, 0, -1)))
    """Shared by the whole search, whose paths multiply where names are assigned many times."""

    def within(self, key: object) -> "_Lookup":
        return replace(self, keys=(key, *self.keys))

    @property
    def rest(self) -> "_Lookup":
        return replace(self, keys=self.keys[1:])


@remembered
def origins_of(syntax: Syntax, node: ast.expr) -> list[Origin] | None:
    """All that it may be, one step back. None if it computes its value, as `a + b` does."""
    return _step(syntax, node, _Lookup())


def expressions_behind(syntax: Syntax, node: ast.expr, depth: int = 4) -> Iterator[ast.expr]:
    """Itself, and the expressions in sight that it may have its value from."""
    yield node
    pending = list(origins_of(syntax, node) or ()) if depth else []
    for origin in pending:
        if isinstance(origin, Declared):
            pending += origin.origins
        elif isinstance(origin, ast.expr):
            yield from expressions_behind(syntax, origin, depth - 1)


def _step(syntax: Syntax, node: ast.expr, lookup: _Lookup) -> list[Origin] | None:
    match node:
        case ast.Name():
            return list(_of_name(syntax, node, lookup))
        case ast.Attribute(ast.Name("self"), name):
            return list(_of_member(syntax, name, lookup))
        case ast.IfExp(_, one, other):
            return [*_follow(syntax, one, lookup), *_follow(syntax, other, lookup)]
        case ast.BoolOp(values=options):
            return [origin for each in options for origin in _follow(syntax, each, lookup)]
        case ast.Subscript(container, ast.Slice()) if lookup.keys:
            return _follow(syntax, container, lookup.rest.within(None))
        case ast.Subscript(container, index) if not isinstance(index, ast.Slice):
            key = index.value if isinstance(index, ast.Constant) else number(index)
            return _follow(syntax, container, lookup.within(key))
        case ast.Call() if functions := callers.callees(syntax, node):
            found = [each for function in functions for each in _returned(syntax, function, lookup)]
            return [*found, Mark.OVERRIDABLE] if isinstance(node.func, ast.Attribute) else found
    return None


def _follow(syntax: Syntax, node: ast.expr, lookup: _Lookup) -> list[Origin]:
    """Until the value is out of its containers."""
    if not lookup.keys:
        return [node]
    if not lookup.depth or not next(lookup.steps, 0):
        return [Mark.UNSEEN]
    lookup = replace(lookup, depth=lookup.depth - 1)
    if reads_a_shape(node):
        is_doubtful = has_own_member(syntax, "shape" if isinstance(node, ast.Attribute) else "size")
        return [Mark.SIZE, Mark.OPEN] if is_doubtful else [Mark.SIZE]
    found = _step(syntax, node, lookup)
    return _unpacked(syntax, node, lookup) if found is None else found


def reads_a_shape(node: ast.expr) -> bool:
    match node:
        case ast.Attribute(owner, "shape") | ast.Call(ast.Attribute(owner, "size"), [], []):
            return ast.unparse(owner) != "self"
    return False


def has_own_member(syntax: Syntax, name: str) -> bool:
    """Whether `thing.name` may be the file's own, and not that of a tensor."""
    is_held = name == "shape" and name in syntax.facts.assigned_attributes
    return is_held or name in syntax.facts.defined_members


def _unpacked(syntax: Syntax, node: ast.expr, lookup: _Lookup) -> list[Origin]:
    key, rest = lookup.keys[0], lookup.rest
    items: list[ast.expr]
    match node:
        case ast.Tuple(items) | ast.List(items):
            is_exact = not any(isinstance(each, ast.Starred) for each in items)
            is_kept = isinstance(node, ast.Tuple) or not lookup.is_exposed
            if is_exact and is_kept and isinstance(key, int) and -len(items) <= key < len(items):
                items = [items[key]]
        case ast.Dict(keys, values) if None not in keys:
            named = [v for k, v in zip(keys, values, strict=True) if getattr(k, "value", k) == key]
            is_exact = isinstance(key, str) and all(isinstance(k, ast.Constant) for k in keys)
            items = named if named and is_exact else [*filter(None, keys), *values]
        case ast.ListComp(item) | ast.GeneratorExp(item):
            items = [item]
        case ast.Call(function, [inner], []) if syntax.facts.full_name(function) in (
            "list",
            "tuple",
        ):
            items = [ast.Starred(inner)]
        case _:
            return [Element(node)]
    found: list[Origin] = []
    for item in items:
        is_spread = isinstance(item, ast.Starred)
        source = item.value if isinstance(item, ast.Starred) else item
        found += _follow(syntax, source, rest.within(None) if is_spread else rest)
    is_frozen = isinstance(node, ast.Tuple) or called_name(node) == "tuple"
    return [*found, Mark.OPEN] if lookup.is_exposed and not is_frozen else found or [Mark.UNSEEN]


def _of_name(syntax: Syntax, name: ast.Name, lookup: _Lookup) -> Iterator[Origin]:
    scope = syntax.scope_of(name)
    if scope is not syntax.tree and syntax.is_local(name):
        binders = reaching(syntax, name)
    else:
        scope = syntax.tree
        everywhere = syntax.mentions(scope, name.id)
        binders = [each for each in everywhere if is_store(each) and not syntax.function_of(each)]
    is_imported = scope is syntax.tree and name.id in syntax.facts.imports
    if not binders or is_imported or name.id in syntax.facts.declared_globals:
        yield Mark.UNSEEN
    if lookup.keys:
        mentions = syntax.mentions(scope, name.id)
        if any(may_change(syntax, each) for each in mentions):
            lookup = replace(lookup, is_exposed=True)
        for item in (each for mention in mentions for each in _put_into(syntax, mention)):
            yield from _follow(syntax, item, lookup.rest)
    for binder in binders:
        if isinstance(binder, ast.arg):
            yield from _of_parameter(syntax, binder, lookup)
        else:
            yield from _stored(syntax, binder, lookup)


def may_change(syntax: Syntax, mention: ast.expr) -> bool:
    """Whether this use of a list or a dict could change it, or hand it to code that does."""
    holder = syntax.parent(mention)
    if is_store(mention):
        return isinstance(holder, ast.AugAssign)
    match syntax.taker_of(mention):
        case ast.Subscript() as item:
            is_nested = isinstance(syntax.parent(item), ast.Subscript | ast.Attribute)
            return is_store(item) or (is_nested and may_change(syntax, item))
        case ast.Assign(targets):
            return not all(isinstance(each, ast.Tuple | ast.List) for each in targets)
        case ast.Call(function) as call:
            name = syntax.facts.full_name(function)
            is_builtin = bool(name) and "." not in name
            is_method = not name and called_name(call) in TENSOR_METHODS
            return not (is_builtin or is_method or name.startswith(("torch.", "math.", "numpy.")))
        case ast.Attribute(attr=name):
            return name not in ("numel", "index", "count", "get", "items", "keys", "values")
    reads = (ast.For, ast.comprehension, ast.Starred, ast.Return, ast.Compare, ast.BinOp)
    return not isinstance(holder, reads)


def _put_into(syntax: Syntax, mention: ast.expr) -> list[ast.expr]:
    holder = syntax.parent(mention)
    if isinstance(holder, ast.Subscript) and holder.value is mention and is_store(holder):
        update = syntax.parent(holder)
        if isinstance(update, ast.AugAssign):
            return [ast.BinOp(holder, update.op, update.value)]
        value = syntax.assigned(holder)
        return [value] if value and not isinstance(holder.slice, ast.Slice) else []
    match syntax.parent(holder):
        case ast.Call(ast.Attribute(owner, "append" | "insert"), [*_, item]) if owner is mention:
            return [item]
    return []


def _of_member(syntax: Syntax, name: str, lookup: _Lookup) -> Iterator[Origin]:
    """Any code may set an attribute, unless that would go against a declared type."""
    stores = [each for each in syntax.mentions(syntax.tree, f".{name}") if is_store(each)]
    stores += [
        each
        for each in syntax.mentions(syntax.tree, name)
        if is_store(each) and not syntax.function_of(each) and syntax.class_of(each)
    ]
    found = [origin for store in stores for origin in _stored(syntax, store, lookup)]
    parameters = (origins_of(syntax, n) if isinstance(n, ast.Name) else None for n in found)
    sources = [n for own, more in zip(found, parameters, strict=True) for n in more or [own]]
    kinds = {each.kind if isinstance(each, Declared) else "" for each in sources}
    if len(kinds) == 1 and "" not in kinds and not syntax.facts.sets_any_attribute:
        yield Declared(kinds.pop(), (*found, Mark.OPEN))
    else:
        yield from (*found, Mark.OPEN)


def _stored(syntax: Syntax, target: ast.expr, lookup: _Lookup) -> list[Origin]:
    match syntax.parent(target):
        case ast.AnnAssign(_, annotation, value):
            found: list[Origin] = _follow(syntax, value, lookup) if value else [Mark.UNSEEN]
            return _declared(annotation, lookup, found)
        case ast.Assign(value=value) | ast.NamedExpr(value=value):
            return _follow(syntax, value, lookup)
        case ast.AugAssign(_, operator, value):
            return _follow(syntax, ast.BinOp(target, operator, value), lookup)
        case ast.For(iter=items) | ast.comprehension(iter=items):
            return _follow(syntax, items, lookup.within(None))
        case ast.Tuple(targets) | ast.List(targets) as holder:
            index = targets.index(target)
            is_late = any(isinstance(each, ast.Starred) for each in targets[:index])
            return _stored(syntax, holder, lookup.within(index - len(targets) * is_late))
    return [Mark.UNSEEN]


def _of_parameter(syntax: Syntax, parameter: ast.arg, lookup: _Lookup) -> list[Origin]:
    function = syntax.parent(syntax.parent(parameter))
    if not isinstance(function, Function) or parameter in (
        function.args.vararg,
        function.args.kwarg,
    ):
        return [Mark.UNSEEN]
    found: list[Origin] = []
    for value in callers.passed(syntax, function, parameter):
        found += _follow(syntax, value, lookup) if value else [Mark.UNSEEN]
    if not found or not callers.is_private(syntax, function):
        found.append(Mark.OPEN)
    return _declared(parameter.annotation, lookup, found)


def _returned(syntax: Syntax, function: Function, lookup: _Lookup) -> list[Origin]:
    found = [n for each in callers.results(function) for n in _follow(syntax, each, lookup)]
    return _declared(function.returns, lookup, found or [Mark.UNSEEN])


def _declared(annotation: ast.expr | None, lookup: _Lookup, found: list[Origin]) -> list[Origin]:
    kind = _kind(annotation, len(lookup.keys))
    return [Declared(kind, tuple(found))] if kind else found


def _kind(annotation: ast.expr | None, nesting: int) -> str:
    """The type of what lies this deep in a value of the annotated type."""
    match annotation:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Constant(str(name)):
            if name.endswith("Tensor") and name.replace(".", "").isidentifier():
                return "tensor"
            return {("int", 0): "int", ("float", 0): "float", ("Size", 1): "int"}.get(
                (name, nesting), ""
            )
        case ast.BinOp(inner, ast.BitOr(), ast.Constant(None)):
            return _kind(inner, nesting)
        case ast.Subscript(ast.Name(name) | ast.Attribute(attr=name), inner):
            if name in ("Optional", "Final"):
                return _kind(inner, nesting)
            parts = [n for n in getattr(inner, "elts", [inner]) if ast.unparse(n) != "..."]
            kinds = {_kind(each, nesting - 1) for each in parts}
            return kinds.pop() if nesting and name in _SEQUENCES and len(kinds) == 1 else ""
    return ""
