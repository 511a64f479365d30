"""Works out a function's size arithmetic for many made-up sizes, to see what a test implies."""

import ast
import math
import operator
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

from tslint.rules.ast_calls import called_name
from tslint.rules.rewrites.draft import Unsuitable, require
from tslint.rules.rewrites.syntax_tree import COMPARISONS, Syntax, end, is_pure, remembered, start

_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    **COMPARISONS,
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{each.__name__: each for each in (min, max, abs, int, sum, any, math.ceil, math.floor)},
    **{f"_size_{each.__name__}": each for each in (min, max, int, math.ceil, math.floor)},
    **dict.fromkeys(("tuple", "list"), tuple),
}
_LARGEST = (2, 2, 3, 5, 9, 40, 600)
_SAMPLES = 210
_AIMED_SAMPLES = 150
"""Further samples, with sizes beside the numbers that the code names."""
_SMALLEST_THRESHOLD = 5
_FEWEST_SKIPS = 5


class SizeSample:
    """One choice of a positive number for every size and setting that the code reads."""

    def __init__(
        self, syntax: Syntax, seed: int, rank: int, zero: ast.expr | None, near: Sequence[int] = ()
    ) -> None:
        self._syntax, self._rank, self._zero, self._near = syntax, rank, zero, near
        self._random, self._largest = random.Random(seed), _LARGEST[seed % len(_LARGEST)]
        self._chosen: dict[object, int] = {}

    def value(self, node: ast.expr) -> Any:
        if node is self._zero:
            return 0
        match node:
            case ast.Constant(value=int() | float() as constant):
                return constant
            case ast.Tuple(elts=items) | ast.List(elts=items):
                return tuple(map(self.value, items))
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return _OPERATORS[type(sign)](self.value(left), self.value(right))
            case ast.UnaryOp(ast.Not(), ast.BoolOp(ast.And(), parts)):
                # A bare `and` is left out: it may fail by a setting of 0, which no sample has.
                return not all(map(self.value, parts))
            case ast.UnaryOp(op=unary, operand=inner):
                return _OPERATORS[type(unary)](self.value(inner))
            case ast.BoolOp(op=ast.Or(), values=options):
                return next(filter(None, map(self.value, options)), 0)
            case ast.Attribute(value=tensor, attr="shape"):
                return self.shape(tensor)
            case ast.Call(func=ast.Attribute(value=tensor, attr="size"), args=axis, keywords=[]):
                return self.shape(tensor)[self.value(axis[0])] if axis else self.shape(tensor)
            case ast.Call(args=args, keywords=[]):
                return _FUNCTIONS[called_name(node)](*map(self.value, args))
            case ast.Subscript(value=ast.Attribute(attr=name)) if name != "shape":
                return self._choose(node)
            case ast.Subscript(value=whole, slice=ast.Slice(lower, upper, None)):
                return self.value(whole)[lower and self.value(lower) : upper and self.value(upper)]
            case ast.Subscript(value=whole, slice=index):
                held = self.value(whole)
                return held[self.value(index)] if isinstance(held, tuple) else self._choose(node)
            case ast.Name():
                return self._variable(node)
            case ast.Attribute():
                return self._choose(node)
        raise Unsuitable

    def shape(self, tensor: ast.expr) -> tuple[int, ...]:
        require(is_pure(tensor))
        return tuple(self._choose(tensor, axis) for axis in range(self._rank))

    def _variable(self, name: ast.Name) -> Any:
        syntax, store = self._syntax, _reaching_store(self._syntax, name)
        if store is None:
            return self._choose(name)
        if value := syntax.assigned(store):
            return self.value(value)
        holder = syntax.parent(store)
        if isinstance(holder, ast.Tuple) and (value := syntax.assigned(holder)):
            if isinstance(value, ast.GeneratorExp | ast.ListComp):
                return self._choose(name) - 2  # Not worked out, so of either sign.
            held = self.value(value)
            if not isinstance(held, tuple):
                return self._choose(name)
            index = holder.elts.index(store)
            stars = [n for n, each in enumerate(holder.elts) if isinstance(each, ast.Starred)]
            if not stars and len(held) != len(holder.elts):
                raise IndexError
            return held[index - len(holder.elts) if stars and stars[0] < index else index]
        raise Unsuitable

    def _choose(self, node: ast.expr, axis: int | None = None) -> int:
        key = _identity(self._syntax, node), axis
        return self._chosen.setdefault(key, self._drawn())

    def _drawn(self) -> int:
        if not self._near:
            return self._random.randint(1, self._largest)
        threshold = self._random.choice(self._near)
        beside = (threshold - 1, threshold, threshold, threshold + 1)
        return self._random.choice((*beside, self._random.randint(1, 4 * threshold)))


@remembered
def _thresholds(syntax: Syntax, scope: ast.AST) -> list[int]:
    """The whole numbers that a class or function spells out, such as `2048` or `8 * 1024`."""
    nodes, found = syntax.nodes(scope), set()
    for node in (*nodes[ast.Constant], *nodes[ast.BinOp]):
        if not any(isinstance(each, ast.Name) for each in ast.walk(node)):
            with suppress(Unsuitable, KeyError, TypeError, ArithmeticError, ValueError):
                found.add(int(SizeSample(syntax, 0, 0, None).value(node)))
    return sorted(each for each in found if each >= _SMALLEST_THRESHOLD)


# Every sample of one test asks the same questions of the syntax.
@remembered
def _reaching_store(syntax: Syntax, name: ast.Name) -> ast.expr | None:
    stores = _earlier_stores(syntax, name)
    if not stores:
        return None
    require(syntax.dominates(stores[-1], name))
    require(not syntax.in_loop(name) or syntax.stores(name) == stores)
    return stores[-1]


@remembered
def _identity(syntax: Syntax, node: ast.expr) -> tuple[object, ...]:
    """Equal for two expressions that are spelled alike, with no assignment between them."""
    names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
    return ast.unparse(node), *(len(_earlier_stores(syntax, name)) for name in names)


def _earlier_stores(syntax: Syntax, name: ast.Name) -> list[ast.expr]:
    return [n for n in syntax.stores(name) if end(syntax.statement_of(n)) <= start(name)]


def holds_when_false(
    syntax: Syntax,
    test: ast.expr,
    claim: Callable[[SizeSample], bool],
    ranks: Sequence[int],
    zero: ast.expr | None = None,
) -> bool:
    """Whether the claim is true of every sample in which the test fails. Some must.

    `zero` is an expression that the fix makes 0 in those samples.
    """
    outcomes: list[bool] = []
    near = _thresholds(syntax, syntax.top_at(test.lineno) or syntax.tree)
    for rank in ranks:
        samples = (SizeSample(syntax, seed, rank, zero) for seed in range(_SAMPLES))
        seeds = range(_AIMED_SAMPLES if near else 0)
        aimed = (SizeSample(syntax, seed, rank, zero, near) for seed in seeds)
        outcomes += _outcomes(chain(samples, aimed), test, claim)
    return len(outcomes) >= _FEWEST_SKIPS and all(outcomes)


def _outcomes(
    samples: Iterator[SizeSample], test: ast.expr, claim: Callable[[SizeSample], bool]
) -> Iterator[bool]:
    for sample in samples:
        try:
            if not sample.value(test):
                holds = claim(sample)
                yield holds
                if not holds:
                    return
        except IndexError:
            return  # The code does not take tensors of this rank.
        except (KeyError, TypeError, ArithmeticError):
            yield False
            return
