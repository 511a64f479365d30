"""An `if` that only skips a step where that step would change nothing."""

import ast
import re

from tslint.analysis.values import Size
from tslint.rules.ast_calls import argument, called_name
from tslint.rules.ast_walks import nodes_in
from tslint.rules.rewrites.draft import (
    SIGN,
    Draft,
    Unsuitable,
    require,
    require_no_long_string,
    required,
)
from tslint.rules.rewrites.facts.size_samples import SizeSample, holds_when_false
from tslint.rules.rewrites.facts.tensor_kinds import seen_tensors
from tslint.rules.rewrites.syntax_tree import end, is_pure, number, same, start

_RANKS = {"linear": 3, "bilinear": 4, "bicubic": 4, "trilinear": 5}
_FILLERS = re.compile(r"(new_)?(zeros|ones|full)|expand|repeat")
_ANY_RANK = (2, 3, 4, 5)
_NOT_IDLE = "the branch stays, as {} may change the tensor where it is now skipped"


def guard_of(draft: Draft) -> ast.If:
    """The `if`, with no `else`, whose test this finding is about."""
    syntax = draft.syntax
    statement = syntax.statement_of(draft.node)
    if not isinstance(statement, ast.If) or statement.orelse:
        raise Unsuitable
    require(syntax.text(statement).startswith("if") and is_pure(statement.test))
    return statement


def unguard(draft: Draft, guard: ast.If, change: tuple[ast.expr, str] | None = None) -> None:
    """Removes the `if` line, keeping any comment on it, and moves its block to the left."""
    syntax = draft.syntax
    outer, inner = required(syntax.margin(guard)), required(syntax.margin(guard.body[0]))
    require_no_long_string([guard])
    rest = required(re.fullmatch(r"[\s)]*:\s*(#.*)?", syntax.rest_of_line(end(guard.test))))
    first, last = end(guard.test)[0] + 1, end(guard)[0]
    lines = [outer + rest[1]] if rest[1] else []
    for count, line in enumerate(syntax.source.lines[first - 1 : last], first):
        if change and change[0].lineno == count:
            require(change[0].end_lineno == count)
            before = syntax.between((count, 0), start(change[0]))
            line = before + change[1] + syntax.rest_of_line(end(change[0]))
        lines.append(outer + line.removeprefix(inner) if line.startswith(inner) else line)
    draft.edit((guard.lineno, 0), syntax.end_of_line(last), "\n".join(lines))
    if is_pure(syntax.definition(guard.test)):
        draft.drop_read(guard.test)


def unconditional_step(draft: Draft) -> str:
    guard = guard_of(draft)
    verbs = [verb for each in guard.body if (verb := _harmless_step(draft, guard, each))]
    require(verbs and (set(verbs) == {"pad"} or not _shortfall(draft, guard)))
    unguard(draft, guard, _shortfall(draft, guard))
    draft.assume("a copy will do where the tensor was left as it was")
    return f"{verbs[0]} always, which changes no value where the test is false"


def _shortfall(draft: Draft, guard: ast.If) -> tuple[ast.expr, str] | None:
    """The `k - n % k` under `if n % k:`, and a form of it that is 0 where the remainder is."""
    syntax, is_odd = draft.syntax, False
    match syntax.definition(guard.test):
        case ast.Compare(written, [ast.NotEq() | ast.Gt()], [ast.Constant(0)]):
            pass
        case ast.Compare(written, [ast.Eq()], [ast.Constant(1)]):
            is_odd = True
        case written:
            pass
    rest = syntax.definition(written)
    if not isinstance(rest, ast.BinOp) or not isinstance(rest.op, ast.Mod):
        return None
    halves = number(rest.right) == 2
    nodes = nodes_in(guard.body, ast.expr)
    found = [
        (node, f"({draft.code(node)}) % {draft.code(node.left, SIGN)}")
        for node in nodes
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Sub)
        if same(node.left, rest.right) and same(syntax.definition(node.right), rest)
        if not isinstance(syntax.parent(node), ast.BinOp | ast.UnaryOp)
    ]
    ones = [
        n for n in nodes if number(n) == 1 and isinstance(syntax.parent(n), ast.Tuple | ast.List)
    ]
    options = [*found, *((one, draft.code(rest)) for one in ones if halves)]
    is_exact = len(options) == 1 and (halves or not is_odd)
    return options[0] if is_exact and syntax.is_current(rest, options[0][0]) else None


def _harmless_step(draft: Draft, guard: ast.If, statement: ast.stmt) -> str | None:
    """What the statement does to a tensor; None if it only names something for the next one."""
    match statement:
        case ast.Assign(targets=[ast.Name() as target], value=value):
            pass
        case ast.Assign(targets=[ast.Tuple(elts=names)], value=value) if is_pure(value):
            for name in names:
                _require_temporary(draft, guard, name)
            return None
        case _:
            raise Unsuitable
    if called_name(value) == "contiguous" and isinstance(value, ast.Call):
        value = getattr(value.func, "value", value)
    if isinstance(value, ast.Subscript) and same(value.value, target):
        if _undoes_padding(draft, guard, value):
            draft.only_for("trace", "script")
            draft.assume("the slice only takes off that padding")
        else:
            require_no_crop(draft, guard.test, value)
        return "slice"
    callee = draft.callee(value)
    if isinstance(value, ast.Call) and callee.startswith("torch.") and value.args:
        if callee.endswith(".pad") and same(value.args[0], target):
            amounts, shortfall = required(argument(value, 1, "pad")), _shortfall(draft, guard)
            zero = shortfall[0] if shortfall else None
            is_idle = adds_nothing(draft, guard.test, amounts, ranks_of(draft, target), zero)
            require(is_idle, _NOT_IDLE, value)
            return "pad"
        if callee.endswith((".interpolate", ".upsample")) and same(value.args[0], target):
            _require_same_size(draft, guard, value)
            return "resize"
        if callee == "torch.cat":
            _require_empty_filler(draft, guard, value, target)
            return "pad"
    require(is_pure(value) or _FILLERS.fullmatch(called_name(value)))
    _require_temporary(draft, guard, target)
    return None


def _require_temporary(draft: Draft, guard: ast.If, name: ast.expr) -> None:
    reads = draft.syntax.reads(name) if isinstance(name, ast.Name) else []
    require(reads and all(start(guard.body[0]) < start(read) < end(guard) for read in reads))


def ranks_of(draft: Draft, tensor: ast.expr) -> tuple[int, ...]:
    reads = draft.syntax.reads(tensor) if isinstance(tensor, ast.Name) else []
    nearest = [read for read in reads if read.lineno == tensor.lineno][:1]
    found = {each.shape.rank for read in nearest for each in seen_tensors(draft, read)}
    return tuple(rank for rank in found if rank) if found and None not in found else _ANY_RANK


def _require_same_size(draft: Draft, guard: ast.If, call: ast.Call) -> None:
    tensor, size = call.args[0], required(argument(call, 1, "size"))
    mode = getattr(argument(call, 3, "mode"), "value", None)
    rank = _RANKS.get(mode) if isinstance(mode, str) else None

    def is_unchanged(sample: SizeSample) -> bool:
        wanted, spatial = sample.value(size), sample.shape(tensor)[2:]
        if not spatial or (isinstance(wanted, tuple) and len(wanted) != len(spatial)):
            raise IndexError
        return bool(spatial == (wanted if isinstance(wanted, tuple) else (wanted,) * len(spatial)))

    ranks = (rank,) if rank else ranks_of(draft, tensor)
    require(holds_when_false(draft.syntax, guard.test, is_unchanged, ranks), _NOT_IDLE, call)


def _require_empty_filler(draft: Draft, guard: ast.If, call: ast.Call, target: ast.Name) -> None:
    parts = getattr(call.args[0], "elts", [])
    others = [draft.syntax.definition(each) for each in parts if not same(each, target)]
    require(len(parts) == 2 and len(others) == 1)
    filler = others[0]
    if not isinstance(filler, ast.Call) or not _FILLERS.fullmatch(called_name(filler)):
        raise Unsuitable
    # One of another dtype would promote the result.
    require(not filler.keywords and re.match(rf"{target.id}\b", ast.unparse(filler)))
    sizes = getattr(filler.args[0], "elts", filler.args) if filler.args else []

    def is_empty(sample: SizeSample) -> bool:
        return any(sample.value(each) == 0 for each in sizes)

    shortfall = _shortfall(draft, guard)
    ranks, zero = ranks_of(draft, target), shortfall[0] if shortfall else None
    require(holds_when_false(draft.syntax, guard.test, is_empty, ranks, zero))


def require_no_crop(draft: Draft, test: ast.expr, crop: ast.Subscript) -> None:
    """The slice must keep everything where the test is false."""
    cuts = _cuts(crop)
    draft.only_for("trace", "script", cure="dropping the branch")  # The slice would leave a guard.

    def keeps_all(sample: SizeSample) -> bool:
        shape = sample.shape(crop.value)
        return all(
            (not cut.upper or sample.value(cut.upper) >= shape[axis])
            and (not cut.lower or not -shape[axis] < sample.value(cut.lower) != 0)
            for axis, cut in cuts.items()
        )

    ranks = ranks_of(draft, crop.value)
    require(holds_when_false(draft.syntax, test, keeps_all, ranks), _NOT_IDLE, crop)


def _cuts(crop: ast.Subscript) -> dict[int, ast.Slice]:
    """The slices that have a bound, by their axis."""
    parts = crop.slice.elts if isinstance(crop.slice, ast.Tuple) else [crop.slice]
    cuts: dict[int, ast.Slice] = {}
    shift = 0
    for axis, part in enumerate(parts):
        if isinstance(part, ast.Constant) and part.value is ...:
            shift = len(parts)
        elif not isinstance(part, ast.Slice) or part.step:
            raise Unsuitable
        elif part.upper or part.lower:
            cuts[axis - shift] = part
    require(cuts)
    return cuts


def _undoes_padding(draft: Draft, guard: ast.If, crop: ast.Subscript) -> bool:
    """Whether it cuts back to sizes as they were read, just where an earlier pad added to them."""
    cuts = _cuts(crop).values()
    bounds = [cut.upper for cut in cuts if cut.upper and not cut.lower]
    if len(bounds) < len(cuts):
        return False
    seen = [value for bound in bounds for value in draft.values(bound)]
    if not all(isinstance(value, Size) and value.form == "axis" for value in seen):
        return False
    calls = (node for node in ast.walk(draft.function) if isinstance(node, ast.Call))
    pads = [n for n in calls if draft.callee(n).endswith(".pad") and start(n) < start(guard)]
    if len(pads) != 1 or not all(isinstance(bound, ast.Name) for bound in bounds):
        return False
    amounts = required(argument(pads[0], 1, "pad"))
    read_before = (draft.syntax.stores(n) for n in bounds if isinstance(n, ast.Name))
    if any(start(store) > start(pads[0]) for stores in read_before for store in stores):
        return False
    return adds_nothing(draft, guard.test, amounts, _ANY_RANK)


def adds_nothing(
    draft: Draft,
    test: ast.expr,
    amounts: ast.expr,
    ranks: tuple[int, ...],
    zero: ast.expr | None = None,
) -> bool:
    """Whether a pad's amounts are all 0 where the test is false."""

    def is_zero(amount: ast.expr, unless: ast.expr) -> bool:
        return holds_when_false(draft.syntax, unless, lambda t: not t.value(amount), ranks, zero)

    match test, amounts:
        # Few made-up sizes fail every part of an `or` at once, so each amount is tried with one.
        case ast.BoolOp(ast.Or(), parts), ast.Tuple(items) | ast.List(items):
            varying = (each for each in items if number(each) != 0)
            if all(any(is_zero(each, part) for part in parts) for each in varying):
                return True
    return holds_when_false(draft.syntax, test, lambda t: not any(t.value(amounts)), ranks, zero)
