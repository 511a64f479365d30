"""The conditions on input sizes under which an exported graph is right."""

import math
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import cycle, permutations
from typing import Any

import sympy  # type: ignore[import-untyped]

from tslint.dynamic.records.specs import NamedSizes
from tslint.dynamic.targets.program.constructs import CONVERSIONS, is_report
from tslint.locate import Site

_LARGE = (4096, 4097, 6150, 8191, 12288)
"""Sizes of every parity, at which nothing inside a model has shrunk to 1."""
_LARGEST_GRID = 2**16 - 1
_HUGE = (2**20, 2**20 + 1, 720720 * 2)


@dataclass(frozen=True)
class Guard:
    condition: Any
    """A SymPy relation whose symbols are named after the model's varying dimensions."""
    sites: tuple[Site, ...]
    """The user's frames in which the guard arose, innermost first."""
    enforced: bool = True
    """False for what torch assumed, and does not check when the program runs."""

    @cached_property
    def dims(self) -> list[str]:
        return sorted(symbol.name for symbol in self.condition.free_symbols)

    def fails(self, sizes: NamedSizes) -> bool:
        values = {s: sympy.Integer(sizes[s.name]) for s in self.condition.free_symbols}
        try:
            return self.condition.xreplace(values) is sympy.false
        except (ArithmeticError, AssertionError, TypeError, ValueError):
            return False  # Undefined at these sizes, so that an earlier guard has failed.

    @property
    def from_python(self) -> bool:
        """Whether the model's own code asked for a concrete value, rather than an operator."""
        return bool(self.sites) and self.sites[0].callee in CONVERSIONS

    @cached_property
    def steers(self) -> bool:
        """Whether the graph's operators, not just a check of sizes, likely rest on the guard."""
        decisive = self.from_python or (self.specialises and not self.requires_one)
        return decisive and bool(self.sites) and not is_report(self.sites[0])

    @cached_property
    def specialises(self) -> bool:
        """Whether the guard holds a size at one number."""
        if not isinstance(self.condition, sympy.Eq) or not self.condition.rhs.is_number:
            return False
        return self.condition.rhs != 0 and all(map(self.fails, self._large()))

    @cached_property
    def excludes_one(self) -> bool:
        """Whether the guard only says that a size which grows with the input is more than 1."""
        is_generic = not any(map(self.fails, self._large())) or self.keeps_sizes_apart
        return _beyond_one(self.condition) and is_generic

    @cached_property
    def keeps_sizes_apart(self) -> bool:
        """Whether it fails only where a difference is 1, as for a kernel as large as its input."""
        if not isinstance(self.condition, sympy.Ne) or self.condition.rhs != 1:
            return False
        if len(self.dims) < 2 or not any(map(self.fails, self._large())):
            return False
        apart = (dict(zip(self.dims, cycle(pair))) for pair in permutations(_LARGE[1:], 2))
        return "Mod" not in str(self.condition) and not any(map(self.fails, apart))

    @cached_property
    def requires_one(self) -> bool:
        return _beyond_one(sympy.Not(self.condition)) and all(map(self.fails, self._large()))

    @cached_property
    def is_kernel_limit(self) -> bool:
        """Whether it only caps a size as a GPU's kernels do, such as cuDNN's batch at 65,535."""
        within = (*self._large(), dict.fromkeys(self.dims, _LARGEST_GRID))
        is_cap = self.fails(dict.fromkeys(self.dims, _HUGE[0])) and not any(map(self.fails, within))
        return is_cap and not self.from_python

    def fails_only_at_one(self, sizes: NamedSizes) -> bool:
        """Whether the guard would hold if these sizes had no 0 or 1 among them."""
        lifted = ({name: n if n > 1 else low for name, n in sizes.items()} for low in (2, 3, 4, 5))
        return self.excludes_one or not any(map(self.fails, lifted))

    def breaking_sizes(self, sizes: NamedSizes) -> Iterator[dict[str, int]]:
        """Sizes that differ from these in one dimension, or all in step, and break the guard."""
        numbers = {abs(int(n)) for n in self.condition.atoms(sympy.Integer)}
        for names in (*([name] for name in self.dims), self.dims):
            size = sizes[names[0]]
            near = {size + step for step in range(-8, 9)}
            scaled = {size * n for n in (2, 3, 4, 8, 16)} | {size // n for n in (2, 3, 4, 8)}
            limits = {n + step for n in numbers for step in (-1, 0, 1)}
            # A count of patches, and the size of one, give the side of an image.
            roots = {math.isqrt(n) * m for n in numbers for m in (1, *numbers) if len(names) > 1}
            edge = self._edge(sizes, names)
            candidates = sorted(
                near | scaled | limits | roots | edge, key=lambda n: (abs(n - size), n)
            )
            changed = ({**sizes, **dict.fromkeys(names, n)} for n in candidates if n > 1)
            yield from filter(self.fails, changed)

    def _edge(self, sizes: NamedSizes, names: Sequence[str]) -> set[int]:
        """The first size at which the guard fails for good, as these dimensions grow."""

        def fails(size: int) -> bool:
            return self.fails({**sizes, **dict.fromkeys(names, size)})

        top = _HUGE[0]
        return (
            {bisect_left(range(top), True, lo=sizes[names[0]], key=fails)} if fails(top) else set()
        )

    def _large(self) -> Iterator[NamedSizes]:
        return (dict.fromkeys(self.dims, size) for size in _LARGE)

    def __str__(self) -> str:
        text: str = _Printer().doprint(self.condition)
        return text.replace("Max(", "max(").replace("Min(", "min(")


def lowest_size(guards: Sequence[Guard], sizes: NamedSizes, name: str) -> int:
    """The smallest size of one dimension that these guards allow, the others being unchanged."""
    mine = [guard for guard in guards if name in guard.dims]

    def allowed(size: int) -> bool:
        return not any(guard.fails({**sizes, name: size}) for guard in mine)

    # `n - 2 != 1` holds at 2 and fails at 3, so look at each small size before bisecting.
    small = max((n for n in range(1, min(sizes[name], 16)) if not allowed(n)), default=0)
    return bisect_left(range(sizes[name]), True, lo=small + 1, key=allowed)


def highest_size(guards: Sequence[Guard], sizes: NamedSizes, name: str, step: int) -> int | None:
    """The last size of one dimension before those that the guards reject for good."""
    limiting = [g for g in guards if all(g.fails({**sizes, name: n}) for n in _HUGE)]
    steps = range(sizes[name], _HUGE[0], step)

    def rejected(size: int) -> bool:
        return any(guard.fails({**sizes, name: size}) for guard in limiting)

    return steps[max(bisect_left(steps, True, key=rejected) - 1, 0)] if limiting else None


def _beyond_one(condition: Any) -> bool:
    if isinstance(condition, sympy.And):
        return all(map(_beyond_one, condition.args))
    if isinstance(condition, sympy.Or):
        return any(map(_beyond_one, condition.args))
    if not isinstance(condition, sympy.Rel):
        return False
    relation = condition.reversed if condition.lhs.is_number else condition
    return (relation.rel_op, relation.rhs) in {("!=", 0), ("!=", 1), (">", 1), (">=", 2)}


class _Printer(sympy.printing.str.StrPrinter):  # type: ignore[misc]
    """Writes a guard as a Python programmer would."""

    def _print_Relational(self, relation: Any) -> str:
        return f"{self._print(relation.lhs)} {relation.rel_op} {self._print(relation.rhs)}"

    def _print_Float(self, number: Any) -> str:
        return f"{float(number):g}"

    def _print_Function(self, call: Any) -> str:
        name = type(call).__name__
        if operator := _OPERATORS.get(name):
            left, right = (self.parenthesize(part, 50) for part in call.args)
            return f"({left} {operator} {right})"
        return f"{_FUNCTIONS.get(name, name)}({', '.join(map(self._print, call.args))})"


_OPERATORS = {"Mod": "%", "PythonMod": "%", "IntTrueDiv": "/", "FloatTrueDiv": "/"}
_FUNCTIONS = {"TruncToInt": "int", "ToFloat": "float", "FloorToInt": "floor", "CeilToInt": "ceil"}
