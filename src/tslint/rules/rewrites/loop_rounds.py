"""The rounds of a loop as a tensor of indices, and code that is indexed by one of them."""

import ast
from collections.abc import Sequence
from dataclasses import dataclass, field

from tslint.analysis.values import Size
from tslint.rules.ast_calls import argument, called_name, is_open_ended
from tslint.rules.ast_walks import children, nodes_in
from tslint.rules.rewrites.additions import helper, module_name, unused_name
from tslint.rules.rewrites.draft import ATOM, Draft, Unsuitable, enclosed, require, required
from tslint.rules.rewrites.facts.reaching import reaching, readers
from tslint.rules.rewrites.facts.tensor_kinds import operand_of
from tslint.rules.rewrites.syntax_tree import Located, end, is_store, number, same, start

CUTS = ("unbind", "split", "chunk")
_FROM_THE_START = '''def {name}(index, size):
    """`index_select` takes no negative index, and ONNX no remainder by a varying size."""
    index = {torch}.where(index < size, index, 0)  # A side that is not selected may overshoot.
    return {torch}.where(index < 0, index + size, index)
'''
_INDEXABLE = '''def {name}(items, device=None):
    """A tensor, or a list of numbers as one. `torch.tensor` cannot be exported within a loop."""
    if {torch}.is_tensor(items):
        return items.to(device=device)
    return {torch}.stack([{torch}.full((), each, device=device) for each in items])
'''


@dataclass
class Rounds:
    """`for target in source`, with an index that is a tensor with no axes."""

    index: str
    bounds: str = ""
    """The arguments of `torch.arange`."""
    is_reversed: bool = False
    items: dict[str, str] = field(default_factory=dict)
    """For each other name of the target, the code that gives its value."""
    tensors: list[str] = field(default_factory=list)
    """Some that are indexed. The index must be on their device."""
    held: list[str] = field(default_factory=list)
    """As `tensors`, but these follow the index to its device."""
    counters: tuple[str, ...] = ()
    """Those of `items` that are indices too."""
    guard: str = ""
    """If only some rounds count, the test for those."""

    @property
    def first(self) -> float | None:
        """The index of the first round, where it is known and the others count up from it."""
        bounds = getattr(ast.parse(f"[{self.bounds}]", mode="eval").body, "elts", [])
        if self.is_reversed or len(bounds) > 2:
            return None
        return number(bounds[0]) if len(bounds) == 2 else 0

    @property
    def starts_at_zero(self) -> bool:
        bounds = ast.parse(f"[{self.bounds}]", mode="eval").body
        return len(getattr(bounds, "elts", ())) == 1 and not self.is_reversed

    def indices(self, draft: Draft) -> str:
        device = "".join(f", device={each}.device" for each in [*self.tensors, *self.held][:1])
        made = f"{module_name(draft, 'torch')}.arange({self.bounds}{device})"
        return made + ".flip(0)" * self.is_reversed


def rounds_of(draft: Draft, target: ast.expr, source: ast.expr) -> Rounds:
    match draft.callee(source), getattr(source, "args", None), target:
        case "reversed", [inner], _ if draft.callee(inner) != "enumerate":
            rounds = rounds_of(draft, target, inner)
            rounds.is_reversed = not rounds.is_reversed
            return rounds
        case "range", [*bounds], ast.Name(index):
            return Rounds(index, ", ".join(_bound(draft, each) for each in bounds))
        case "enumerate", [inner], ast.Tuple([ast.Name(index), item]):
            require(not getattr(source, "keywords", None))
            return _over_pieces(draft, Rounds(index), item, inner)
    index = unused_name("index", draft.syntax.facts.identifiers)
    return _over_pieces(draft, Rounds(index), target, source)


def paired_rounds(draft: Draft, loop: ast.For) -> Rounds | None:
    """For a loop over a size that is all the body of another: one round for each pair."""
    match loop:
        case ast.For(
            ast.Name(row),
            ast.Call(args=[rows]) as outer,
            [ast.For(ast.Name(column), ast.Call(args=[*firsts, columns]) as inner, _, [])],
        ) if draft.callee(outer) == draft.callee(inner) == "range" and len(firsts) < 2:
            guards = [f"({column} >= {_bound(draft, each)})" for each in firsts]
            if ast.unparse(columns) in (row, f"{row} + 1"):
                guards.append(f"({column} < {ast.unparse(columns)})")
                columns = rows
            changed = {each.id for each in nodes_in([loop], ast.Name) if is_store(each)}
            is_steady = changed.isdisjoint(each.id for each in nodes_in([columns], ast.Name))
            starts = {each.id for each in nodes_in(firsts, ast.Name)}
            if is_steady and starts & changed <= {row} and draft.gives(columns, Size):
                height, width = (enclosed(_bound(draft, each), ATOM) for each in (rows, columns))
                pair = unused_name("pair", draft.syntax.facts.identifiers)
                items = {row: f"{pair} // {width}", column: f"{pair} - {row} * {width}"}
                rounds = Rounds(pair, f"{height} * {width}", items=items, counters=(row, column))
                rounds.guard = " & ".join(guards)
                return rounds
    return None


def _bound(draft: Draft, node: ast.expr) -> str:
    """`len` would fix the size, and so would cutting the tensor whose pieces it counts."""
    calls = (n for n in nodes_in([node], ast.Call) if draft.callee(n) == "len" and n.args)
    lengths: dict[Located, str] = {n: f"{_rows(draft, n.args[0])}.shape[0]" for n in calls}
    return draft.syntax.text_with(start(node), end(node), lengths)


def _over_pieces(draft: Draft, rounds: Rounds, target: ast.expr, source: ast.expr) -> Rounds:
    match draft.callee(source), source, target:
        case "zip", ast.Call(args=sources), ast.Tuple(targets) if len(sources) == len(targets):
            for pair in zip(targets, sources, strict=True):
                _over_pieces(draft, rounds, *pair)
        case _, _, ast.Name(name):
            rows = _rows(draft, source)
            rounds.bounds = rounds.bounds or f"{rows}.shape[0]"
            rounds.items[name] = f"{rows}.index_select(0, {rounds.index})[0]"
            rounds.tensors.append(rows.partition(".unsqueeze(")[0].partition(".movedim(")[0])
        case _:
            raise Unsuitable
    return rounds


def _rows(draft: Draft, source: ast.expr) -> str:
    """A tensor whose rows are the items of `source`."""
    if isinstance(source, ast.Call) and called_name(source) in CUTS:
        return as_rows(draft, source)
    require(
        not isinstance(source, ast.List | ast.Tuple) and not draft.callee(source).isidentifier()
    )
    return draft.code(source, ATOM)


def as_rows(draft: Draft, cut: ast.Call) -> str:
    """For `x.unbind(d)`, or a `split` or `chunk` into pieces of one position each."""
    tensor, rest = operand_of(draft.syntax, cut)
    name, whole = called_name(cut), draft.code(required(tensor), ATOM)
    require(not is_open_ended(cut))
    given = [*rest[name != "unbind" :], *(each.value for each in cut.keywords if each.arg == "dim")]
    axis = int(required(number(given[0]))) if given else 0
    if name == "unbind":
        return whole + f".movedim({axis}, 0)" * (axis != 0)
    amount = rest[0] if rest else required(argument(cut, None, "split_size", "chunks"))
    require((number(amount) == 1) if name == "split" else number(amount) is None)
    return f"{whole}.unsqueeze({axis}).movedim({axis - 1 if axis < 0 else axis + 1}, 0)"


def earlier_cuts(draft: Draft, loop: ast.AST) -> list[ast.Call]:
    """The `x.unbind(1)` behind a name that only this loop uses."""
    syntax, inside = draft.syntax, set(ast.walk(loop))
    names = (each for each in nodes_in([loop], ast.Name) if not is_store(each))
    found: dict[ast.Call, None] = {}
    for name in names:
        match reaching(syntax, name):
            case [ast.Name() as store] if store not in inside:
                cut = syntax.assigned(store)
                is_own = called_name(cut or store) in CUTS and inside >= {*readers(syntax, store)}
                if isinstance(cut, ast.Call) and is_own:
                    found[cut] = None
    return list(found)


class Indexing:
    """Writes `x[:, t]` as `x.index_select(1, t)[:, 0]`, which takes a `t` that is a tensor."""

    def __init__(self, draft: Draft, rounds: Rounds, body: Sequence[ast.AST]) -> None:
        self._draft, self._rounds = draft, rounds
        self.fixed: dict[ast.AST, str] = {}
        """Other code for some expressions."""
        self._counters = {rounds.index, *rounds.counters}
        self._own = {each.id for each in nodes_in(body, ast.Name) if is_store(each)}
        for step in nodes_in(body, ast.Assign):
            if isinstance(step.targets[0], ast.Name) and self._is_position(step.value):
                self._counters.add(step.targets[0].id)

    def counts(self, code: ast.AST) -> bool:
        """Whether it mentions the index."""
        return any(each.id in self._counters for each in nodes_in([code], ast.Name))

    def varies(self, code: ast.AST) -> bool:
        """Whether it mentions a name that the rounds assign."""
        names = {each.id for each in nodes_in([code], ast.Name)}
        return not names.isdisjoint({*self._own, *self._counters, *self._rounds.items})

    def changes(self, code: Sequence[ast.AST]) -> dict[Located, str]:
        found: dict[Located, str] = {}
        for node in code:
            if isinstance(node, ast.expr) and node in self.fixed:
                found[node] = self.fixed[node]
            elif isinstance(node, ast.Call) and (filled := self._constant(node)):
                found[node] = filled
            elif isinstance(node, ast.Call) and (taken := self._selected(node)):
                found[node] = taken
            elif isinstance(node, ast.Subscript) and (windows := self._windows(node)):
                found[node] = windows
            elif isinstance(node, ast.Subscript) and (positions := self.positions(node)):
                require(not is_store(node))
                found[node] = f"{self.piece(node.value, positions)}[{self.within_piece(node)}]"
            else:
                reason = "the size or place of the slice {} changes from round to round"
                require(not isinstance(node, ast.Slice) or not self.counts(node), reason, node)
                found |= self.changes(children(node))
        return found

    def _constant(self, call: ast.Call) -> str | None:
        """`torch.tensor(0.0)` as `torch.full`, since it cannot be exported within a loop."""
        draft = self._draft
        if draft.callee(call) != "torch.tensor" or len(call.args) != 1:
            return None
        value, shape = call.args[0], "()"
        if isinstance(value, ast.List) and len(value.elts) == 1:
            value, shape = value.elts[0], "(1,)"
        given = ", ".join([shape, draft.code(value), *map(draft.syntax.text, call.keywords)])
        return None if number(value) is None else f"{module_name(draft, 'torch')}.full({given})"

    def _selected(self, call: ast.Call) -> str | None:
        """For `x.select(1, t)` and `x.narrow(1, t, 1)`."""
        whole, given = operand_of(self._draft.syntax, call)
        match called_name(call), list(map(number, given)):
            case ("select", [int(axis), None]) | ("narrow", [int(axis), None, 1]) if (
                whole and self._is_position(given[1])
            ):
                piece = self.piece(whole, {axis: given[1]})
                return piece + f".squeeze({axis})" * (called_name(call) == "select")
        return None

    def _windows(self, subscript: ast.Subscript) -> str | None:
        """For `x[:, t : t + k]`, or any slice of a steady width that moves with the index."""
        parts = _parts(subscript)
        axes = [each for each in parts if ast.unparse(each) != "None"]
        moving = [each for each in axes if self.counts(each)]
        if len(moving) != 1 or is_store(subscript) or self._position(moving[0]):
            return None
        [window], spelled = moving, list(map(ast.unparse, axes))
        match window:
            case ast.Slice(ast.expr() as first, ast.expr() as last, None):
                width = _width(first, last)
                if width is None or self.varies(width) or not self._is_position(first):
                    return None
            case _:
                return None
        axis = axes.index(window) - len(axes) * ("..." in spelled[: axes.index(window)])
        draft, whole = self._draft, self.piece(subscript.value, {})
        steps = f"arange({draft.code(width)}, device={self._rounds.index}.device)"
        places = f"{draft.code(first)} + {module_name(draft, 'torch')}.{steps}"
        rest = ", ".join(":" if each is window else self.text(each) for each in parts)
        return f"{whole}.index_select({axis}, {places})[{rest}]"

    def text(self, node: ast.expr) -> str:
        return self._draft.syntax.text_with(start(node), end(node), self.changes([node]))

    def positions(self, subscript: ast.Subscript) -> dict[int, ast.expr]:
        """For each axis at which it takes one position that follows the index, that position."""
        parts = [each for each in _parts(subscript) if ast.unparse(each) != "None"]
        found, shift = {}, 0
        listed = [n for n in parts if not isinstance(n, ast.Slice | ast.Constant) and not number(n)]
        if listed[1:] and any(isinstance(n, ast.List) and self.counts(n) for n in listed):
            raise Unsuitable  # Beside another index, a list may move its axis.
        for axis, part in enumerate(parts):
            if ast.unparse(part) == "...":
                shift = len(parts)
            elif position := self._position(part):
                found[axis - shift] = position
        return found

    def piece(self, whole: ast.expr, positions: dict[int, ast.expr]) -> str:
        """It keeps those axes, with a size of 1."""
        text = tensor = enclosed(self.text(whole), ATOM)
        if self._may_be_listed(whole):
            name = helper(self._draft, "_indexable", _INDEXABLE, is_last=False)
            self._rounds.held.append(f"{name}({tensor})")
            text = tensor = f"{name}({tensor}, {self._rounds.index}.device)"
        elif not self.varies(whole):
            self._rounds.tensors.append(tensor)
        for axis, position in positions.items():
            text += f".index_select({axis}, {self.from_the_start(tensor, axis, position)})"
        return text

    def _may_be_listed(self, whole: ast.expr) -> bool:
        """Weights for each class are as often a list as a tensor."""
        whole = self._draft.syntax.definition(whole)
        if isinstance(whole, ast.List):
            return bool(whole.elts) and all(number(each) is not None for each in whole.elts)
        is_held = isinstance(whole, ast.Attribute) and ast.unparse(whole.value) == "self"
        facts = self._draft.syntax.facts
        return is_held and getattr(whole, "attr", "") not in {*facts.buffers, *facts.parameters}

    def filled(self, whole: str, positions: dict[int, ast.expr], piece: str) -> str:
        """A copy of `whole`, with the piece put back."""
        [(axis, position), *more] = positions.items()
        index = self.from_the_start(whole, axis, position)
        if more:
            piece = self.filled(f"{whole}.index_select({axis}, {index})", dict(more), piece)
        return f"{whole}.index_copy({axis}, ({index}).reshape(1), {piece})"

    def from_the_start(self, tensor: str, axis: int, position: ast.expr) -> str:
        if (name := ast.unparse(position)) in (self._rounds.index, *self._rounds.counters):
            return name
        name = helper(self._draft, "_from_the_start", _FROM_THE_START, is_last=False)
        return f"{name}({self._draft.code(position)}, {tensor}.shape[{axis}])"

    def within_piece(self, subscript: ast.Subscript) -> str:
        def text(part: ast.expr) -> str:
            if self._position(part):
                return ":" if isinstance(part, ast.Slice | ast.List) else "0"
            return self.text(part)

        return ", ".join(map(text, _parts(subscript)))

    def _position(self, part: ast.expr) -> ast.expr | None:
        match part:
            case ast.Slice(ast.expr() as first, ast.expr() as last, None):
                following = ast.BinOp(first, ast.Add(), ast.Constant(1))
                is_single = ast.unparse(last) == ast.unparse(following)
                return first if is_single and self._is_position(first) else None
            case ast.List([only]):
                part = only
        return part if self._is_position(part) else None

    def _is_position(self, node: ast.expr) -> bool:
        if isinstance(node, ast.BinOp | ast.UnaryOp):
            parts = [each for each in children(node) if isinstance(each, ast.expr)]
            is_whole = not isinstance(node.op, ast.Div)
            varying = [each for each in parts if self.counts(each)]
            return is_whole and bool(varying) and all(map(self._is_position, varying))
        return isinstance(node, ast.Name) and node.id in self._counters


def _width(first: ast.expr, last: ast.expr) -> ast.expr | None:
    """The `k` of `t : t + k`, or of `t * k : (t + 1) * k`."""
    match first, last:
        case _, ast.BinOp(base, ast.Add(), width) if same(base, first):
            return width
        case ast.BinOp(count, ast.Mult(), width), ast.BinOp(later, ast.Mult(), factor):
            is_next = same(later, ast.BinOp(count, ast.Add(), ast.Constant(1)))
            return width if is_next and same(width, factor) else None
    return None


def _parts(subscript: ast.Subscript) -> list[ast.expr]:
    index = subscript.slice
    return index.elts if isinstance(index, ast.Tuple) else [index]
