"""A loop that gives each piece of a tensor to the same layers, as one call while exporting."""

import ast
import re
from dataclasses import dataclass, field

from tslint.rules.ast_calls import argument, called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.additions import unused_name
from tslint.rules.rewrites.choices import branched
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, require, required
from tslint.rules.rewrites.export_mode import while_exporting
from tslint.rules.rewrites.facts import callers, uses
from tslint.rules.rewrites.facts.tensor_kinds import operand_of, seen_tensors
from tslint.rules.rewrites.syntax_tree import Located, end, is_pure, is_store, number, same, start

_AT_EACH_POSITION = re.compile(
    r"Sequential|Linear|Dropout|Identity|(Layer|RMS)Norm|\w*(ReLU|GELU|SiLU|ELU)\d?|Sigmoid|Tanh"
)
_ELEMENTWISE = frozenset("relu gelu silu sigmoid tanh exp abs float contiguous clamp".split())
_ALONG_AXES = frozenset("mean sum amax amin softmax flatten squeeze unsqueeze".split())


@dataclass
class _Loop:
    variable: ast.Name | None
    source: ast.expr
    body: ast.expr
    """What each round gives; with no variable, the function that is mapped."""
    results: ast.expr
    statements: list[ast.stmt]


@dataclass
class _Pieces:
    tensor: ast.expr
    axis: int
    keep_axis: bool
    """True for chunks, and False for single slices."""
    reads: list[ast.expr] = field(default_factory=list)


def one_call(draft: Draft) -> str:
    loop = _loop_of(draft)
    pieces, join = _pieces(draft, loop), _join(draft, loop)
    axis = number(argument(join, 1, "dim") or ast.Constant(0))
    tensor = draft.code(pieces.tensor, ATOM)
    require(is_pure(pieces.tensor) and axis is not None)
    _require_independent(draft, loop, pieces)
    if pieces.keep_axis:
        require(called_name(join) == "cat" and axis == pieces.axis)
        steps, whole = [], _applied(draft, loop, pieces, tensor)
        draft.assume("no piece's result depends on where the cuts are, and memory suffices")
    else:
        require(called_name(join) == "stack" and pieces.axis > 0)
        name = unused_name("folded", draft.syntax.facts.identifiers)
        steps = [
            f"{name} = {tensor}.movedim({pieces.axis}, 0).flatten(0, 1)",
            f"{name} = {_applied(draft, loop, pieces, name)}",
        ]
        whole = f"{name}.unflatten(0, ({tensor}.shape[{pieces.axis}], -1))"
        whole += f".movedim(0, {axis})" * (axis != 0)
        draft.assume("the first axis is a batch of independent samples, and memory suffices")
    _write(draft, loop, join, steps, whole)
    return "do all the pieces in one call while exporting"


def _loop_of(draft: Draft) -> _Loop:
    syntax, source = draft.syntax, draft.call
    reached = list(uses.uses(syntax, source))
    require(len(reached) == 1)
    holder = syntax.parent(reached[0])
    statements = [syntax.statement_of(source), syntax.statement_of(holder)]
    match holder, syntax.parent(holder):
        case ast.comprehension(ast.Name() as name, _, []), ast.ListComp(body, [_]) as results:
            return _Loop(name, source, body, results, statements)
        case ast.Call(ast.Name("map"), [function, _]), ast.Call(ast.Name("list")) as results:
            return _Loop(None, source, function, results, statements)
        case ast.For(
            ast.Name() as name, _, [ast.Expr(ast.Call(ast.Attribute(kept, "append"), [body]))], []
        ), _:
            empty = syntax.definition(kept)
            require(isinstance(empty, ast.List) and not empty.elts)
            return _Loop(name, source, body, empty, [*statements, syntax.statement_of(empty)])
    raise Unsuitable


def _join(draft: Draft, loop: _Loop) -> ast.Call:
    syntax = draft.syntax
    takers = [syntax.parent(each) for each in uses.uses(syntax, loop.results)]
    appends = [n for n in takers if syntax.statement_of(n) is syntax.statement_of(loop.body)]
    match [each for each in takers if each not in appends or isinstance(each, ast.Call)]:
        case [ast.Call() as join] if draft.callee(join) in ("torch.cat", "torch.stack"):
            return join
    raise Unsuitable


def _pieces(draft: Draft, loop: _Loop) -> _Pieces:
    syntax, source = draft.syntax, draft.call
    reads = syntax.reads(loop.variable) if loop.variable else []
    require(all(start(loop.body) <= start(each) < end(loop.body) for each in reads))
    if draft.callee(source) == "range":
        slices = [
            next(n for n in syntax.ancestors(r) if isinstance(n, ast.Subscript))
            for r in reads
            if _is_index(draft, r)
        ]
        require(slices and all(_is_index(draft, each) for each in reads))
        require(all(same(each, slices[0]) for each in slices))
        found = _sliced(draft, source, slices[0], required(loop.variable))
        found.reads = list(dict.fromkeys(slices))
        return found
    tensor, rest = operand_of(syntax, source)
    name = called_name(source)
    require(name in ("split", "chunk", "unbind"))
    given = [*rest[name != "unbind" :], *(n.value for n in source.keywords if n.arg == "dim")]
    axis = int(required(number(given[0]))) if given else 0
    return _Pieces(required(tensor), axis, name != "unbind", reads)


def _is_index(draft: Draft, read: ast.expr) -> bool:
    around = draft.syntax.ancestors(read)
    holder = next(n for n in around if not isinstance(n, ast.BinOp | ast.Slice | ast.Tuple))
    return isinstance(holder, ast.Subscript)


def _sliced(draft: Draft, count: ast.Call, part: ast.Subscript, variable: ast.Name) -> _Pieces:
    """`x[:, i]` for each `i` of that axis, or `x[i : i + k]` for every `k`th."""
    indices = part.slice.elts if isinstance(part.slice, ast.Tuple) else [part.slice]
    cut = [n for n, each in enumerate(indices) if ast.unparse(each) != ":"]
    require(len(cut) == 1)
    axis, index, tensor = cut[0], ast.unparse(indices[cut[0]]), ast.unparse(part.value)
    match count.args:
        case [stop]:
            require(index == variable.id)
        case [ast.Constant(0), stop, step]:
            require(index == f"{variable.id}:{variable.id} + {ast.unparse(step)}")
        case _:
            raise Unsuitable
    lengths = [f"{tensor}.shape[{axis}]", f"{tensor}.size({axis})"]
    lengths += [f"len({tensor})"] * (axis == 0)
    require(_spelled_out(draft, stop) in lengths)
    return _Pieces(part.value, axis, len(count.args) == 3)


def _spelled_out(draft: Draft, size: ast.expr) -> str:
    """`x.shape[1]` for the `t` of `b, t, c = x.shape`."""
    syntax, value = draft.syntax, draft.syntax.definition(size)
    if isinstance(value, ast.Name) and len(stores := syntax.stores(value)) == 1:
        names = syntax.parent(stores[0])
        if isinstance(names, ast.Tuple) and (shape := syntax.assigned(names)):
            position = names.elts.index(stores[0])
            require(syntax.is_current(shape, size))
            require(not any(isinstance(each, ast.Starred) for each in names.elts[:position]))
            owner = re.sub(r"\.(shape(\[:\d\])?|size\(\))$", ".shape", ast.unparse(shape))
            return f"{owner}[{position}]"
    require(syntax.is_current(value, size))
    return ast.unparse(value)


def _require_independent(draft: Draft, loop: _Loop, pieces: _Pieces) -> None:
    """The body must be a chain of calls, none of which shows that it mixes the pieces."""
    if loop.variable is None:
        _require_layer(draft, loop.body, pieces)
        return
    require(len(pieces.reads) == 1)
    node = loop.body
    while node is not pieces.reads[0]:
        if not isinstance(node, ast.Call):
            raise Unsuitable
        operand, rest = operand_of(draft.syntax, node)
        options = [*rest, *(each.value for each in node.keywords)]
        if operand is None:
            require(len(node.args) == 1 and not node.keywords)
            _require_layer(draft, node.func, pieces)
            operand = node.args[0]
        elif called_name(node) not in _ELEMENTWISE:
            axes = [number(n) for each in options[:1] for n in getattr(each, "elts", [each])]
            is_first = pieces.axis == 0 or not pieces.keep_axis
            require(called_name(node) in _ALONG_AXES and is_first and axes and all(axes))
        else:
            require(not any(seen_tensors(draft, each) for each in options))
        node = operand


def _require_layer(draft: Draft, function: ast.expr, pieces: _Pieces) -> None:
    """Any model takes a longer batch, but along another axis most layers see their neighbours."""
    if pieces.keep_axis and pieces.axis != 0 and not draft.on_trial:
        built = callers.built_as(draft.syntax, function)
        calls = [called_name(n) for each in built for n in ast.walk(each) if called_name(n)]
        is_local = pieces.axis > 0 and calls and all(map(_AT_EACH_POSITION.fullmatch, calls))
        require(is_local, "{} may mix positions, so one call may not do for all pieces", function)


def _applied(draft: Draft, loop: _Loop, pieces: _Pieces, tensor: str) -> str:
    if loop.variable is None:
        return f"{draft.code(loop.body, ATOM)}({tensor})"
    return draft.syntax.text_with(start(loop.body), end(loop.body), {pieces.reads[0]: tensor})


def _write(draft: Draft, loop: _Loop, join: ast.Call, steps: list[str], whole: str) -> None:
    syntax = draft.syntax
    last = syntax.statement_of(join)
    block, part = syntax.block_of(last), sorted({*loop.statements, last}, key=start)
    require(part[0] in block and block[block.index(part[0]) : block.index(last) + 1] == part)
    require(isinstance(last, ast.Return | ast.Assign))
    stored = {name.id for name in nodes_in(part[:-1], ast.Name) if is_store(name)}
    written = ast.parse("\n".join([*steps, whole]))
    require(stored.isdisjoint(name.id for name in nodes_in([written], ast.Name)))
    margin = required(syntax.margin(part[0]) or None)
    change: dict[Located, str] = {join: whole}
    lines = [*steps, syntax.text_with(start(last), end(last), change)]
    new, first = "\n".join(margin + each for each in lines), (part[0].lineno, 0)
    old = syntax.between(first, end(last))
    draft.edit(first, end(last), branched(margin, while_exporting(draft), new, old, last))
