"""Whether a value is a Python number, an `int`, or never negative, for every caller."""

import ast
import re
from collections.abc import Iterable, Iterator
from enum import IntEnum

from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.draft import Draft, require
from tslint.rules.rewrites.facts import uses
from tslint.rules.rewrites.facts.origins import (
    Declared,
    Element,
    Mark,
    Origin,
    has_own_member,
    may_change,
    origins_of,
    reads_a_shape,
)
from tslint.rules.rewrites.facts.reaching import runs_with, same_value
from tslint.rules.rewrites.syntax_tree import Syntax, is_store, number

_DEEPEST = 10
_PICK = re.compile(r"(_size_)?(min|max)|abs")
_ROUND = re.compile(r"int|len|math\.(ceil|floor|trunc)|_size_(int|ceil|floor|round)")
_GIVES_A_FLOAT = re.compile(r"float|_size_float|math\.(sqrt|pow|exp|log\w*)")
_KEEP_THE_SIGN = re.compile(r"(_size_|math\.)?(int|float|round|min|max|ceil|floor|trunc)")
_NEVER_NEGATIVE = ("abs", "len", "math.sqrt", "math.exp", "numpy.sqrt")
_TAKES_INTEGERS = re.compile(r"range|split|chunk|unfold|Linear|Embedding|Conv\dd|\w+Pool\dd")
_TAKES_SIZES = re.compile(r"view|reshape|expand|repeat|(new_)?(zeros|ones|empty)|randn?")


class Evidence(IntEnum):
    AGAINST = 0
    """The source shows a way for it to be otherwise."""
    NONE = 1
    LIKELY = 2
    """It holds of every value in sight, but other code could supply another."""
    SHOWN = 3


class _Claim:
    """Holds of a variable if it holds of all its origins. Subclasses judge the expressions."""

    def __init__(self, draft: Draft) -> None:
        self.draft, self.syntax = draft, draft.syntax
        self._trail: list[ast.expr] = []
        self._known: dict[ast.expr, Evidence] = {}

    def of(self, node: ast.expr) -> Evidence:
        if node in self._trail:
            return Evidence.SHOWN  # In a loop, what holds of the first value is kept by each step.
        if len(self._trail) > _DEEPEST:
            return Evidence.NONE
        if node not in self._known:
            self._trail.append(node)
            self._known[node] = self._judge(node)
            self._trail.pop()
        return self._known[node]

    def of_all(self, nodes: Iterable[ast.expr]) -> Evidence:
        return min(map(self.of, nodes), default=Evidence.NONE)

    def _judge(self, node: ast.expr) -> Evidence:
        if _is_count(self.syntax, node):
            return Evidence.SHOWN
        origins = None if self.name_of(node).startswith("_size_") else origins_of(self.syntax, node)
        found = self.computed(node) if origins is None else self.of_origins(origins)
        return found if found is Evidence.SHOWN else self.by_use(node, found)

    def of_origins(self, origins: Iterable[Origin]) -> Evidence:
        found, limit = [], Evidence.SHOWN
        for origin in origins:
            match origin:
                case Mark.OPEN:
                    limit = Evidence.LIKELY
                case Mark.OVERRIDABLE:
                    limit = min(limit, self.if_overridden)
                case Mark():
                    found.append(Evidence.SHOWN if origin is Mark.SIZE else Evidence.NONE)
                case Element(ast.Call(args=bounds) as call) if self.name_of(call) == "range":
                    found.append(self.of_range(bounds))
                case Element():
                    found.append(Evidence.NONE)
                case Declared(kind, sources):
                    found.append(self.declared(kind, self.of_origins(sources)))
                case _:
                    found.append(self.of(origin))
        return min(limit, min(found, default=Evidence.NONE))

    def name_of(self, node: ast.expr) -> str:
        """Of the builtin or imported function that it calls, or of a helper that a fix added."""
        if not isinstance(node, ast.Call):
            return ""
        is_helper = isinstance(node.func, ast.Name) and node.func.id.startswith("_size_")
        return called_name(node) if is_helper else self.syntax.facts.full_name(node.func)

    if_overridden = Evidence.SHOWN

    def computed(self, node: ast.expr) -> Evidence:
        raise NotImplementedError

    def declared(self, kind: str, in_sight: Evidence) -> Evidence:
        return in_sight

    def of_range(self, bounds: list[ast.expr]) -> Evidence:
        return Evidence.SHOWN

    def by_use(self, node: ast.expr, found: Evidence) -> Evidence:
        return found


class _IsNumber(_Claim):
    """A Python `int` or `float`, and not a tensor, a NumPy number or a list."""

    def computed(self, node: ast.expr) -> Evidence:
        name = self.name_of(node)
        if number(node) is not None or _ROUND.fullmatch(name) or _GIVES_A_FLOAT.fullmatch(name):
            return Evidence.SHOWN
        match node:
            case ast.BinOp(left, _, right):
                return self.of_all((left, right))
            case ast.UnaryOp(_, inner):
                return self.of(inner)
            case ast.Call(_, operands, []) if _PICK.fullmatch(name) or name == "round":
                return self.of_all(operands)
            case ast.Attribute() if self.syntax.facts.full_name(node).startswith("math."):
                return Evidence.SHOWN
        return Evidence.NONE

    def declared(self, kind: str, in_sight: Evidence) -> Evidence:
        return Evidence.AGAINST if kind == "tensor" else Evidence.SHOWN


class _IsWhole(_Claim):
    def __init__(self, draft: Draft, *, as_size: bool) -> None:
        super().__init__(draft)
        self._as_size = as_size

    def computed(self, node: ast.expr) -> Evidence:
        if (value := number(node)) is not None:
            return Evidence.SHOWN if isinstance(value, int) else Evidence.AGAINST
        name = self.name_of(node)
        match node:
            case ast.BinOp(base, ast.Pow(), exponent):
                return min(self.of_all((base, exponent)), nonnegative(self.draft, exponent))
            case ast.BinOp(left, operator, right):
                is_kept = isinstance(operator, uses.WHOLE_OPERATORS)
                return self.of_all((left, right)) if is_kept else Evidence.AGAINST
            case ast.UnaryOp(ast.USub(), inner):
                return self.of(inner)
            case ast.Call(_, operands, []) if _PICK.fullmatch(name):
                return self.of_all(operands)
        return Evidence.SHOWN if _ROUND.fullmatch(name) else Evidence.NONE

    def declared(self, kind: str, in_sight: Evidence) -> Evidence:
        if kind == "int" and in_sight is not Evidence.AGAINST:
            return Evidence.SHOWN
        return in_sight

    def by_use(self, node: ast.expr, found: Evidence) -> Evidence:
        if found is Evidence.AGAINST or not hasattr(node, "lineno"):
            return found
        # Torch also takes a NumPy integer or a tensor as a size, so this shows no more than that.
        sizes = (size for size, _ in _sizes_taken(self.syntax, node))
        parts = (part for size in sizes for part in _operands(self.syntax, size))
        if any(same_value(self.syntax, part, node) for part in parts):
            return Evidence.SHOWN if self._as_size else Evidence.LIKELY
        as_read = self.draft.gives_size_as_read(node)
        return Evidence.LIKELY if as_read or _is_counted_on(self.syntax, node) else found


class _IsNonnegative(_Claim):
    if_overridden = Evidence.LIKELY

    def computed(self, node: ast.expr) -> Evidence:
        if (value := number(node)) is not None:
            return Evidence.SHOWN if value >= 0 else Evidence.AGAINST
        name = self.name_of(node)
        match node:
            case ast.BinOp(op=ast.Sub()) | ast.UnaryOp():
                return Evidence.AGAINST
            case ast.BinOp(_, ast.Mod(), divisor):
                return self.of_divisor(divisor)
            case ast.BinOp(left, ast.Div() | ast.FloorDiv(), divisor):
                return min(self.of(left), self.of_divisor(divisor))
            case ast.BinOp(left, _, right):
                return self.of_all((left, right))
            case ast.Call() if name in _NEVER_NEGATIVE:
                return Evidence.SHOWN
            case ast.Call(_, [shape], []) if name == "numpy.prod" and is_shape(self.syntax, shape):
                return Evidence.SHOWN
            case ast.Call(_, [_, _, *_] as operands, []) if name in ("max", "_size_max"):
                return max(map(self.of, operands))
            case ast.Call(_, operands, []) if _KEEP_THE_SIGN.fullmatch(name):
                return self.of_all(operands)
        return Evidence.NONE

    def of_divisor(self, node: ast.expr) -> Evidence:
        """One that is out of sight is hardly ever negative."""
        found = self.of(node)
        return Evidence.LIKELY if found is Evidence.NONE else found

    def of_range(self, bounds: list[ast.expr]) -> Evidence:
        return Evidence.SHOWN if len(bounds) == 1 else self.of_all(bounds)

    def by_use(self, node: ast.expr, found: Evidence) -> Evidence:
        if not hasattr(node, "lineno"):
            return found
        sizes = (size for size, is_count in _sizes_taken(self.syntax, node) if is_count)
        spellings = (each for size in sizes for each in (size, self.syntax.definition(size)))
        is_taken = any(same_value(self.syntax, each, node) for each in spellings)
        return Evidence.SHOWN if is_taken else found


def whole(draft: Draft, node: ast.expr, *, as_size: bool = False) -> Evidence:
    """`as_size` where any kind of integer will do, because the result serves only as a size."""
    return _IsWhole(draft, as_size=as_size).of(node)


def seems_whole(draft: Draft, node: ast.expr) -> bool:
    return whole(draft, node) >= Evidence.LIKELY


def require_whole(draft: Draft, node: ast.expr, *, as_size: bool = False) -> None:
    found = whole(draft, node, as_size=as_size)
    require(found >= Evidence.LIKELY, "{} is not known to be an `int`", node)
    if found is Evidence.LIKELY:
        draft.assume(f"{draft.quote(node)} is always an `int`")


def is_number(draft: Draft, node: ast.expr) -> bool:
    return _IsNumber(draft).of(node) is Evidence.SHOWN


def show_number(draft: Draft, node: ast.expr) -> None:
    if not is_number(draft, node):
        draft.assume(f"{draft.quote(node)} is always a Python number")


def nonnegative(draft: Draft, node: ast.expr) -> Evidence:
    return _IsNonnegative(draft).of(node)


def require_nonnegative(draft: Draft, node: ast.expr, least: Evidence = Evidence.NONE) -> None:
    found = nonnegative(draft, node)
    require(found >= least, "{} may be negative", node)
    if found is not Evidence.SHOWN:
        draft.assume(f"{draft.quote(node)} is never negative")


def _sizes_taken(syntax: Syntax, node: ast.expr) -> Iterator[tuple[ast.expr, bool]]:
    """The sizes that torch is given whenever `node` runs, and whether it refuses a negative one."""
    for call in syntax.nodes(syntax.function_of(node) or node)[ast.Call]:
        if not _TAKES_SIZES.fullmatch(called_name(call)):
            continue
        written = [size for each in call.args for size in getattr(each, "elts", [each])]
        sizes = [each for each in written if uses.is_taken_as_size(syntax, each, within=call)]
        # A lone argument may be a whole shape. These take one -1, and `expand` any number.
        if len(sizes) > 1 and runs_with(syntax, call, node):
            has_wildcard = any(number(each) == -1 for each in sizes)
            takes_one = called_name(call) in ("view", "reshape")
            is_count = has_wildcard if takes_one else called_name(call) != "expand"
            yield from ((size, is_count and number(size) != -1) for size in sizes)


def _operands(syntax: Syntax, size: ast.expr, depth: int = 6) -> Iterator[ast.expr]:
    """What must be an integer if this is."""
    yield size
    value = syntax.definition(size)
    if depth and value is not size:
        yield from _operands(syntax, value, depth - 1)
    elif depth and isinstance(size, ast.BinOp) and isinstance(size.op, uses.WHOLE_OPERATORS):
        for side in (size.left, size.right):
            yield from _operands(syntax, side, depth - 1)


def _is_counted_on(syntax: Syntax, node: ast.expr) -> bool:
    """Whether some code, which may not run with it, takes this variable for an integer."""
    if isinstance(node, ast.Name) and len(syntax.stores(node)) + bool(syntax.parameter(node)) == 1:
        mentions = syntax.reads(node)
    elif isinstance(node, ast.Attribute) and (owner := syntax.class_of(node)):
        alike = syntax.mentions(owner, f".{node.attr}")
        mentions = [n for n in alike if not is_store(n) and ast.unparse(n) == ast.unparse(node)]
    else:
        return False
    return any(
        uses.is_taken_as_size(syntax, use)
        or _TAKES_INTEGERS.fullmatch(uses.receiver_of(syntax, use)[0])
        for each in mentions
        for use in uses.final_uses(syntax, each, uses.WHOLE_OPERATORS)
    )


def shape_owner(syntax: Syntax, node: ast.expr, *, as_read: bool = False) -> ast.expr | None:
    """The `x` of `x.shape`, of a slice of that, or, unless `as_read`, of a list or tuple of it."""
    for _ in range(_DEEPEST):
        match node:
            case ast.Attribute(owner) | ast.Call(ast.Attribute(owner)) if reads_a_shape(node):
                return owner
            case ast.Subscript(node, ast.Slice()):
                pass
            case ast.Call(ast.Name("list" | "tuple"), [node]) if not as_read:
                pass
            case ast.Name() if (value := syntax.definition(node)) is not node:
                is_changed = any(may_change(syntax, each) for each in syntax.reads(node))
                if is_changed and not shape_owner(syntax, value, as_read=True):
                    break
                node = value
            case _:
                break
    return None


def is_shape(syntax: Syntax, node: ast.expr) -> bool:
    return shape_owner(syntax, node) is not None


def _is_count(syntax: Syntax, node: ast.expr) -> bool:
    match node:
        case ast.Call(ast.Attribute(attr="size" | "numel" | "nelement" | "dim" as name)):
            is_whole_shape = name == "size" and not node.args and not node.keywords
            return not is_whole_shape and not has_own_member(syntax, name)
        case ast.Call(function, [shape], []):
            return syntax.facts.full_name(function) == "math.prod" and is_shape(syntax, shape)
    return False
