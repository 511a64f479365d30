"""Which assignments reach a read, and which code always runs along with which."""

import ast

from tslint.rules.rewrites.syntax_tree import (
    Function,
    Position,
    Syntax,
    end,
    is_store,
    remembered,
    start,
)

COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_ASSIGNMENTS = (ast.Assign, ast.AnnAssign, ast.AugAssign)
_EXITS = (ast.Return, ast.Break, ast.Continue)
_MOST_MENTIONS = 200
"""Of one variable. Each read is compared with every other, which generated code cannot afford."""

Binder = ast.expr | ast.arg


@remembered
def reaching(syntax: Syntax, name: ast.Name) -> list[Binder]:
    """The targets, and the parameter, that may have given this local name its value."""
    stores = syntax.stores(name)
    owners = {store: _comprehension_of(syntax, store) for store in stores}
    around = list(syntax.ancestors(name))
    for holder in around:
        own: list[Binder] = [store for store in stores if owners[store] is holder]
        if (
            isinstance(holder, COMPREHENSIONS)
            and own
            and holder.generators[0].iter not in (name, *around)
        ):
            return own
    stores = [store for store in stores if not owners[store]]
    parameter, function = syntax.parameter(name), _innermost_function(syntax, name)
    initial = [parameter] if parameter else []
    if function is not syntax.function_of(name):
        return [*initial, *stores]  # A closure may run at any time.
    foreign = [store for store in stores if _innermost_function(syntax, store) is not function]
    stores = [store for store in stores if store not in foreign]
    last = next((store for store in reversed(stores) if _always_binds(syntax, store, name)), None)
    loops = (each for each in around if isinstance(each, ast.For | ast.While))
    repeated = [loop for loop in loops if not last or start(last) < start(loop)]
    horizon = end(repeated[-1]) if repeated else start(name)
    live = [store for store in stores if _takes_effect(syntax, store) <= horizon]
    if last:
        return [*(store for store in live if start(store) >= start(last)), *foreign]
    return [*initial, *live, *foreign]


@remembered
def readers(syntax: Syntax, store: ast.Name) -> list[ast.Name]:
    """The mentions that may see the value which this target is given."""
    reads = filter(syntax.is_read, syntax.mentions(syntax.scope_of(store), store.id))
    return [n for n in reads if isinstance(n, ast.Name) and store in reaching(syntax, n)]


def _comprehension_of(syntax: Syntax, target: ast.AST) -> ast.AST | None:
    holder = _binding_of(syntax, target)
    return syntax.parent(holder) if isinstance(holder, ast.comprehension) else None


@remembered
def _binding_of(syntax: Syntax, target: ast.AST) -> ast.AST:
    around = syntax.ancestors(target)
    return next(each for each in around if not isinstance(each, ast.Tuple | ast.List | ast.Starred))


@remembered
def _innermost_function(syntax: Syntax, node: ast.AST) -> ast.AST | None:
    return next((n for n in syntax.ancestors(node) if isinstance(n, Function | ast.Lambda)), None)


def _always_binds(syntax: Syntax, target: ast.expr, read: ast.expr) -> bool:
    holder = _binding_of(syntax, target)
    if isinstance(holder, ast.For):
        return start(holder.body[0]) <= start(read) < end(holder.body[-1])
    is_assignment = isinstance(holder, _ASSIGNMENTS) and holder.value is not None
    return is_assignment and syntax.dominates(target, read)


def always_assigns(block: list[ast.stmt], name: str) -> bool:
    """Whether the name has a new value at its end, whichever branches are taken."""
    for statement in block:
        if isinstance(statement, ast.If):
            if always_assigns(statement.body, name) and always_assigns(statement.orelse, name):
                return True
        elif isinstance(statement, ast.Assign):
            found = (node for target in statement.targets for node in ast.walk(target))
            if any(getattr(node, "id", None) == name and is_store(node) for node in found):
                return True
    return False


def _takes_effect(syntax: Syntax, target: ast.expr) -> Position:
    holder = _binding_of(syntax, target)
    return end(holder if isinstance(holder, _ASSIGNMENTS) else target)


def same_value(syntax: Syntax, one: ast.expr, other: ast.expr) -> bool:
    """Whether two expressions of a function are spelled alike, with no assignment between them."""
    if type(one) is not type(other) or _spelling(syntax, one) != _spelling(syntax, other):
        return False
    first, last = sorted((start(one), start(other)))
    scope = syntax.scope_of(one)
    for mine, theirs in zip(ast.walk(one), ast.walk(other), strict=True):
        if isinstance(mine, ast.Name) and isinstance(theirs, ast.Name):
            binders = reaching(syntax, mine)
            targets = (each for each in binders if isinstance(each, ast.expr))
            is_rebound = any(first < _takes_effect(syntax, each) <= last for each in targets)
            if is_rebound or binders != reaching(syntax, theirs):
                return False
        elif isinstance(mine, ast.Attribute) and any(
            map(is_store, syntax.mentions(scope, f".{mine.attr}"))
        ):
            return False
    return True


@remembered
def _spelling(syntax: Syntax, node: ast.expr) -> str:
    return ast.unparse(node)


def runs_with(syntax: Syntax, witness: ast.expr, node: ast.expr | ast.stmt) -> bool:
    """Whether `witness` runs whenever `node` does, so that an error in it would end the call."""
    around = _with_ancestors(syntax, node)
    child: ast.AST = witness
    for parent in syntax.ancestors(witness):
        if child in around:
            break
        is_beside = isinstance(child, ast.stmt) and not around.isdisjoint(syntax.block_of(child))
        if not is_beside and not _always_evaluates(parent, child):
            return False
        child = parent
    if any(isinstance(each, ast.Try) and each.handlers for each in syntax.ancestors(witness)):
        return False
    if start(witness) <= start(node):
        return True
    nodes = syntax.nodes(syntax.scope_of(node))
    exits = (each for kind in _EXITS for each in nodes[kind])
    return not any(start(node) < end(each) <= start(witness) for each in exits)


@remembered
def _with_ancestors(syntax: Syntax, node: ast.AST) -> set[ast.AST]:
    return {node, *syntax.ancestors(node)}


def _always_evaluates(parent: ast.AST, child: ast.AST) -> bool:
    match parent:
        case (
            ast.If(test=first) | ast.While(test=first) | ast.IfExp(test=first) | ast.For(iter=first)
        ):
            return child is first
        case ast.BoolOp(values=[first, *_]) | ast.Match(subject=first):
            return child is first
        case ast.With(items=items):
            return not any("suppress" in ast.unparse(item) for item in items)
    return not isinstance(parent, (*COMPREHENSIONS, ast.Try, ast.Lambda, Function, ast.ClassDef))


@remembered
def witnesses(syntax: Syntax, node: ast.expr) -> list[ast.expr]:
    """The reads of this variable that see the same value, and that always run with it."""
    if isinstance(node, ast.Name):
        word = node.id
    elif isinstance(node, ast.Attribute):
        word = f".{node.attr}"
    else:
        return []
    mentions = syntax.mentions(syntax.scope_of(node), word)
    return [
        read
        for read in (mentions if len(mentions) <= _MOST_MENTIONS else [node])
        if not is_store(read) and runs_with(syntax, read, node) and same_value(syntax, read, node)
    ]
