"""The guards of an export, each with its line and in the names of the model's dimensions."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

import sympy  # type: ignore[import-untyped]
from torch.fx.traceback import get_current_meta

from tslint.core.formulas import formula_of
from tslint.dynamic.targets.program.guards import Guard
from tslint.internals import guards as hooks
from tslint.locate import Site, current_sites, is_user_file, text_lines

Axes = Mapping[int, tuple[str, int]]
"""For one input tensor, the formula and the size of each dynamic axis."""
Entries = dict[tuple[Any, tuple[Site, ...]], bool]
"""For a condition and where it arose, whether the program checks it."""


class GuardLog:
    """The guards of an export, kept apart for each of torch's shape environments.

    The ONNX exporter may make several attempts, and a loop or `torch.cond` is captured on its own.
    """

    def __init__(self) -> None:
        self._entries: dict[Any, Entries] = {}

    def listening(self) -> AbstractContextManager[None]:
        return hooks.listening(self._guarded, self._assumed)

    def _guarded(self, env: Any, condition: Any) -> None:
        sites = _dynamo_sites() or current_sites() or _node_sites()
        self._entries.setdefault(env, {}).setdefault((condition, sites), True)

    def _assumed(self, env: Any, condition: Any) -> None:
        if (sites := current_sites()) and sites[0].callee == "__bool__":
            self._entries.setdefault(env, {}).setdefault((condition, sites), False)

    def last_relation(self) -> tuple[Site, ...]:
        """Where two sizes were last taken to be equal, of which one was rounded."""
        relations = [
            sites
            for entries in self._entries.values()
            for condition, sites in entries
            if sites and isinstance(condition, sympy.Eq) and condition.has(hooks.FloorDiv)
        ]
        return relations[-1] if relations else ()

    def guards(
        self, program: Any, inputs: Sequence[Axes], pinned: Mapping[str, int]
    ) -> list[Guard]:
        """The guards that depend on input sizes alone, in the order in which they arose."""
        if not self._entries:
            return []
        own = (env for env in hooks.environments(program) if env in self._entries)
        placed = (env for env, found in self._entries.items() if any(sites for _, sites in found))
        env = next(own, None) or [*self._entries, *placed][-1]
        names = self._names(env, inputs, pinned)
        entries = self._entries[env]
        guards = (
            Guard(_reduced(condition.xreplace(names)), sites, enforced)
            for (condition, sites), enforced in (
                entries | _least_sizes(program, entries, names)
            ).items()
            if condition.free_symbols <= names.keys()
        )
        return [guard for guard in guards if guard.dims]

    def _names(self, env: Any, inputs: Sequence[Axes], pinned: Mapping[str, int]) -> dict[Any, Any]:
        # How sources are spelt changes between releases, so tensors are told by order and size.
        names: dict[Any, Any] = {}
        left = list(inputs)
        for symbols in hooks.input_sizes(env):
            for axes in left:
                if all(i in axes and axes[i][1] == size for i, (_, size) in symbols.items()):
                    left.remove(axes)
                    names |= {s: _expression(axes[i][0], pinned) for i, (s, _) in symbols.items()}
                    break
        return names


def _least_sizes(program: Any, entries: Entries, names: Mapping[Any, Any]) -> Entries:
    """The lower limits on sums of sizes, each at the line that related those sizes.

    torch takes each size to be 2 or more, and so checks that a sum of two is 4 or more, unlogged.
    """
    found: Entries = {}
    for size, bounds in getattr(program, "range_constraints", {}).items():
        if not size.xreplace(names).is_Symbol and bounds.lower > 2:
            relating = (
                sites
                for condition, sites in entries
                if isinstance(condition, sympy.Eq) and size.free_symbols < condition.free_symbols
            )
            sites = tuple(replace(site, callee=None) for site in next(relating, ()))
            found[sympy.Ge(size, bounds.lower, evaluate=False), sites] = True
    return found


def _expression(text: str, pinned: Mapping[str, int]) -> Any:
    """An axis's formula in SymPy, so that a guard which only relates derived axes holds."""
    formula = formula_of(text)
    symbols = {name: sympy.Symbol(name, integer=True) for name in formula.names}
    return sympy.sympify(formula.at({**symbols, **pinned}, hooks.FloorDiv))


def _reduced(condition: Any) -> Any:
    """The condition divided by a common factor: `5 * users != 5` is `users != 1`."""
    if isinstance(condition, sympy.Rel) and condition.rhs.is_Integer:
        factor, rest = condition.lhs.as_coeff_Mul()
        if factor.is_Integer and factor > 1 and condition.rhs % factor == 0:
            return condition.func(rest, condition.rhs // factor)
    return condition


def _node_sites() -> tuple[Site, ...]:
    """The model's lines while a graph is decomposed, which only the node in hand remembers."""
    lines = list(text_lines(get_current_meta().get("stack_trace") or ""))
    return tuple(Site(name, line) for name, line in reversed(lines))


def _dynamo_sites() -> tuple[Site, ...]:
    frames = reversed(hooks.interpreted_frames())
    return tuple(
        Site(frame.filename, frame.lineno)
        for frame in frames
        if frame.lineno and is_user_file(frame.filename)
    )
