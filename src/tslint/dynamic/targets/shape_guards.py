"""Listens to `torch.export` as it adds guards. This rests on torch's private API."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
from torch._guards import TracingContext
from torch.fx.experimental.symbolic_shapes import ShapeEnv
from torch.fx.traceback import get_current_meta

from tslint.dynamic.labels import patched
from tslint.dynamic.locate import is_user_file, resolved, text_lines
from tslint.dynamic.targets.guards import Guard
from tslint.dynamic.targets.sites import Site, current_sites

Axes = Mapping[int, tuple[str, int]]
"""For one input tensor, the name and the size of each dynamic axis."""


class GuardLog:
    """The guards of the last attempt at an export. The ONNX exporter may make several."""

    def __init__(self) -> None:
        self._env: Any = None
        self._entries: dict[tuple[Any, tuple[Site, ...]], bool] = {}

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
            condition, known = getattr(test.node, "expr", sympy.true), len(self._entries)
            outcome = bool(to_bool(test))
            if len(self._entries) == known and condition.free_symbols:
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
        if env is not self._env and sites:
            self._env, self._entries = env, {}
        if env is self._env:
            self._entries.setdefault((condition, sites), enforced)

    def guards(self, inputs: Sequence[Axes]) -> list[Guard]:
        """Those that depend on input sizes alone, in the order in which they arose."""
        names = self._names(inputs) if self._env else {}
        guards = (
            Guard(condition.xreplace(names), sites, enforced)
            for (condition, sites), enforced in self._entries.items()
            if condition.free_symbols <= names.keys()
        )
        return [guard for guard in guards if guard.dims]

    def _names(self, inputs: Sequence[Axes]) -> dict[Any, Any]:
        # How sources are spelt changes between releases, so tensors are told by order and size.
        env = self._env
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
                    names |= {s: sympy.Symbol(axes[i][0], integer=True) for i, s in symbols.items()}
                    break
        return names


def _node_sites() -> tuple[Site, ...]:
    """While a graph is decomposed, the model's lines are known only from the node in hand."""
    lines = list(text_lines(get_current_meta().get("stack_trace") or ""))
    return tuple(Site(resolved(name), line) for name, line in reversed(lines))


def _dynamo_sites() -> tuple[Site, ...]:
    """Strict export interprets the model, so that its frames are not on Python's stack."""
    frames = reversed(TracingContext.extract_stack())
    return tuple(
        Site(resolved(frame.filename), frame.lineno)
        for frame in frames
        if frame.lineno and is_user_file(frame.filename)
    )
