"""The lists that a loop fills. A loop in a graph gives a tensor of the items in their place."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from tslint.rules.ast_calls import argument, called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import module_name
from tslint.rules.rewrites.draft import Draft, Unsuitable, require, required
from tslint.rules.rewrites.facts.reaching import always_assigns, reaching, readers
from tslint.rules.rewrites.syntax_tree import Syntax, end, number, start

_JOINS = ("torch.stack", "torch.cat", "torch.concat", "torch.concatenate", "sum")


@dataclass
class FilledList:
    name: str
    first_items: int | None
    """How many it has before the loop, if that is known."""
    grows_once: bool
    """In each round."""
    grows_at_front: bool
    read_within: list[ast.Name]
    read_later: list[ast.Name]


def filled_lists(syntax: Syntax, loop: ast.For) -> Iterator[FilledList]:
    inside = set(ast.walk(loop))
    growths = {
        n: at_front for n, at_front in _growths(loop) if not inside >= {*reaching(syntax, n)}
    }
    for name in dict.fromkeys(each.id for each in growths):
        grown = [each for each in growths if each.id == name]
        binder, count = _origin(syntax, loop, grown[0])
        reads = [each for each in readers(syntax, binder) if each not in grown]
        # `items += [item]` binds the name anew.
        reads += [n for each in grown for n in readers(syntax, each) if n not in (*grown, *reads)]
        block = syntax.block_of(loop)
        renewals = (each for each in block[block.index(loop) + 1 :] if always_assigns([each], name))
        if renewal := next(renewals, None):
            reads = [each for each in reads if start(each) < end(renewal)]
        is_once = len(grown) == 1 and _loop_around(syntax, grown[0]) is loop
        require(is_once or not any(growths[each] for each in grown))
        yield FilledList(
            name,
            None if any(start(each) < start(loop) for each in reads) else count,
            is_once,
            growths[grown[0]],
            [each for each in reads if each in inside],
            [each for each in reads if start(each) >= end(loop)],
        )


def _growths(loop: ast.For) -> Iterator[tuple[ast.Name, bool]]:
    for node in nodes_in(loop.body, ast.AST):
        match node:
            case ast.Call(ast.Attribute(ast.Name() as name, "append"), [_]):
                yield name, False
            case ast.Call(ast.Attribute(ast.Name() as name, "insert"), [ast.Constant(0), _]):
                yield name, True
            case ast.AugAssign(ast.Name() as name, ast.Add(), ast.List([_])):
                yield name, False
            case ast.Call(ast.Attribute(owner, "append" | "extend" | "insert")):
                raise Unsuitable("a loop in a graph cannot add to {}", owner)


def _origin(syntax: Syntax, loop: ast.For, name: ast.Name) -> tuple[ast.Name, int]:
    """Where the list gets its name, and its length there."""
    binders = (each for each in reaching(syntax, name) if not start(loop) < start(each) < end(loop))
    match list(binders):
        case [ast.Name() as binder] if _loop_around(syntax, binder) is _loop_around(syntax, loop):
            match syntax.assigned(binder):
                case ast.List(items):
                    return binder, len(items)
                case ast.Call(ast.Name("list"), []):
                    return binder, 0
    raise Unsuitable("{} is not a list that is made for this loop", name)


def _loop_around(syntax: Syntax, node: ast.AST) -> ast.AST | None:
    return next((n for n in syntax.ancestors(node) if isinstance(n, ast.For | ast.While)), None)


def take_tensor(draft: Draft, read: ast.expr) -> None:
    """Lets this use of a list take a tensor of its items too."""
    name = rows = draft.code(read)
    items, is_tensor = read, f"{module_name(draft, 'torch')}.is_tensor({name})"
    match parent := draft.syntax.parent(read):
        case ast.Subscript(slice=ast.Slice(step=None)):
            items, rows = parent, draft.code(parent)
        case ast.Subscript() if ast.unparse(parent.slice) == "::-1":
            items, rows = parent, f"{name}.flip(0)"
        case ast.Subscript(slice=index) if number(index) is not None:
            return
        case ast.Call(ast.Name("len")):
            draft.replace(parent, f"{name}.shape[0] if {is_tensor} else len({name})")
            return
    join = join_of(draft, items)
    if join is None:
        raise Unsuitable("{} is used as a list, and not only joined into a tensor", read)
    draft.replace(join, f"{joined(draft, join, rows)} if {is_tensor} else {draft.code(join)}")


def join_of(draft: Draft, items: ast.expr) -> ast.Call | None:
    taker = draft.syntax.taker_of(items)
    if isinstance(taker, ast.Call) and draft.callee(taker) in ("tuple", "list"):
        return join_of(draft, taker)
    return taker if isinstance(taker, ast.Call) and draft.callee(taker) in _JOINS else None


def joined(draft: Draft, join: ast.Call, rows: str) -> str:
    """What the call gives for the rows of a tensor."""
    if called_name(join) == "sum":
        require(len(join.args) == 1 and not join.keywords)
        return f"{rows}.sum(0)"
    axis = argument(join, 1, "dim", "axis") or ast.Constant(0)
    if called_name(join) == "stack":
        return rows if number(axis) == 0 else f"{rows}.movedim(0, {draft.code(axis)})"
    place = int(required(number(axis)))
    place -= place < 0
    return rows + f".movedim(0, {place})" * (place != 0) + f".flatten({place}, {place + 1})"
