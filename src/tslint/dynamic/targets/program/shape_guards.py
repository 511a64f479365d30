"""Listens to `torch.export` as it adds guards. This rests on torch's private API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch._guards import TracingContext
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.traceback import get_current_meta
from torch.utils._sympy.functions import FloorDiv

from tslint.core.formulas import formula_of
from tslint.dynamic.patching import patched
from tslint.dynamic.targets.program.guards import Guard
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
        self._count = 0

    @contextmanager
    def listening(self) -> Iterator[None]:
        log_guard = getattr(ShapeEnv, "_log_guard", None)
        to_bool: Any = torch.SymBool.__bool__

        def logged(env: Any, prefix: str, condition: Any, *args: Any, **kwargs: Any) -> Any:
            if "suppressed" not in prefix:
                sites = _dynamo_sites() or current_sites() or _node_sites()
                self._add(env, condition, sites, enforced=True)
            return log_guard and log_guard(env, prefix, condition, *args, **kwargs)

        # torch takes every size to be at least 2, and so decides `n > 1` with no guard at all.
        def __bool__(test: Any) -> bool:
            condition, known = getattr(test.node, "expr", sympy.true), self._count
            outcome = bool(to_bool(test))
            if self._count == known and condition.free_symbols:
                sites = current_sites()
                if sites and sites[0].callee == "__bool__":
                    assumed = condition if outcome else sympy.Not(condition)
                    self._add(test.node.shape_env, assumed, sites, enforced=False)
            return outcome

        with ExitStack() as stack:
            if log_guard:
                stack.enter_context(patched(ShapeEnv, "_log_guard", logged))
                stack.enter_context(patched(torch.SymBool, "__bool__", __bool__))
            yield

    def _add(self, env: Any, condition: Any, sites: tuple[Site, ...], enforced: bool) -> None:
        if sites or env in self._entries:
            self._entries.setdefault(env, {}).setdefault((condition, sites), enforced)
            self._count += 1

    def guards(
        self, program: Any, inputs: Sequence[Axes], pinned: Mapping[str, int]
    ) -> list[Guard]:
        """Those that depend on input sizes alone, in the order in which they arose."""
        if not self._entries:
            return []
        own = (env for env in _environments(program) if env in self._entries)
        env = next(own, None) or next(reversed(self._entries))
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
        hints = env.backed_var_to_val if hasattr(env, "backed_var_to_val") else env.var_to_val
        tensors: dict[Any, dict[int, Any]] = {}
        for symbol, sources in env.var_to_sources.items():
            for source in sources:
                if getattr(getattr(source, "prop", None), "name", None) == "SIZE":
                    tensors.setdefault(source.base, {})[source.idx] = symbol
        names: dict[Any, Any] = {}
        left = list(inputs)
        for symbols in tensors.values():
            for axes in left:
                if all(i in axes and axes[i][1] == hints.get(s) for i, s in symbols.items()):
                    left.remove(axes)
                    names |= {s: _expression(axes[i][0], pinned) for i, s in symbols.items()}
                    break
        return names


def _least_sizes(program: Any, entries: Entries, names: Mapping[Any, Any]) -> Entries:
    """torch takes each size to be 2 or more, and so holds a sum of two to 4 or more.

    Such a limit is checked but never logged. It stands at the line that related the sizes.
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
    """A derived axis in terms of its dimensions, so that a guard which only relates them holds."""
    formula = formula_of(text)
    symbols = {name: sympy.Symbol(name, integer=True) for name in formula.names}
    return sympy.sympify(formula.at({**symbols, **pinned}, FloorDiv))


def _reduced(condition: Any) -> Any:
    """`5 * users != 5` is `users != 1`."""
    if isinstance(condition, sympy.Rel) and condition.rhs.is_Integer:
        factor, rest = condition.lhs.as_coeff_Mul()
        if factor.is_Integer and factor > 1 and condition.rhs % factor == 0:
            return condition.func(rest, condition.rhs // factor)
    return condition


def forget_recurrent_kernels() -> None:
    """Only the ONNX exporter keeps a recurrent layer's length dynamic, with a kernel of its own.

    torch caches whichever kernel it met first, so that one export would decide the next.
    """
    for layer in (torch.ops.aten.lstm, torch.ops.aten.gru):
        getattr(layer.input, "_dispatch_cache", {}).clear()


def _environments(program: Any) -> Iterator[Any]:
    for node in program.graph.find_nodes(op="placeholder"):
        if mode := getattr(node.meta.get("val"), "fake_mode", None):
            yield mode.shape_env


def _node_sites() -> tuple[Site, ...]:
    """While a graph is decomposed, the model's lines are known only from the node in hand."""
    lines = list(text_lines(get_current_meta().get("stack_trace") or ""))
    return tuple(Site(name, line) for name, line in reversed(lines))


def _dynamo_sites() -> tuple[Site, ...]:
    """Strict export interprets the model, so that its frames are not on Python's stack."""
    frames = reversed(TracingContext.extract_stack())
    return tuple(
        Site(frame.filename, frame.lineno)
        for frame in frames
        if frame.lineno and is_user_file(frame.filename)
    )
