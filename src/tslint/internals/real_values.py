"""Carries the example's values through `torch.export`, as `draft_export` does."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import sympy  # type: ignore[import-untyped]
import torch
import torch._functorch.config
from torch import Tensor
from torch._subclasses import FakeTensorMode, meta_utils
from torch.fx.experimental import symbolic_shapes
from torch.fx.experimental.sym_node import SymNode

from tslint import locate
from tslint.internals.dispatch import without_dispatch_modes, without_modes
from tslint.internals.known_cases import hooked, ones
from tslint.internals.tensors import is_fake

Undecided = symbolic_shapes.GuardOnDataDependentSymNode
_CONFIG: Any = torch._functorch.config
_SYMBOLS = (torch.SymInt, torch.SymFloat, torch.SymBool)


@contextmanager
def deciding(
    noticed: Callable[[Exception, bool], None], asked_again: Callable[[Exception], None]
) -> Iterator[None]:
    """What depends on values is decided by the example's.

    `noticed` gets the error that torch would have raised, which it may raise, and whether a number
    was asked for. Torch then takes the answer for a fact, which hides later lines that ask the
    same. `asked_again` gets their errors.
    """
    guessed: set[Any] = set()

    def decided(env: Any, question: Any, answer: Any) -> None:
        noticed(_error(env, question), not answer.is_Boolean)
        if isinstance(question, sympy.Eq | sympy.Ne) and question.lhs.is_Symbol:
            guessed.update((question, question.negated))

    def truth(value: Any) -> Any:
        if value.node.is_symbolic() and value.node.expr in guessed:
            asked_again(_error(value.node.shape_env, value.node.expr))
        return as_bool(value)  # type: ignore[no-untyped-call]

    def stated(node: Any, *place: Any) -> Any:
        guessed.difference_update([each for each in guessed if _may_settle(node.expr, each)])
        return expect_true(node, *place)

    def copy_weights_too(destination: Tensor, source: Any) -> None:
        copy(destination, source.data if isinstance(source, torch.nn.Parameter) else source)

    copy, as_bool, expect_true = meta_utils._safe_copy, torch.SymBool.__bool__, SymNode.expect_true
    with (
        _CONFIG.patch(fake_tensor_propagate_real_tensors=True),
        # It skips a `Parameter`, whose values would then be uninitialised memory.
        hooked(meta_utils, "_safe_copy", copy_weights_too),
        hooked(symbolic_shapes.ShapeEnv, "_log_real_tensor_propagation", decided),
        hooked(torch.SymBool, "__bool__", truth),
        hooked(SymNode, "expect_true", stated),
        # Its comparison of real and fake results asks questions that the model never did.
        hooked(FakeTensorMode, "_maybe_infer_fake_kernel_from_pytree_out", lambda *args: args[-2]),
    ):
        yield


def _error(env: Any, question: Any) -> Exception:
    error: Undecided = env._make_data_dependent_error(question, question)
    frame = next(locate.user_frames(sys._getframe()), None)
    with suppress(Exception), hooked(symbolic_shapes, "_find_user_code_frame", lambda: frame):
        symbolic_shapes._suggest_fixes_for_data_dependent_error_non_strict(error)
    return error


def _may_settle(fact: Any, question: Any) -> bool:
    """Whether a `torch._check` of the fact could answer `n == k` without the guess."""
    is_about_it = question.lhs in fact.free_symbols
    return is_about_it and (fact.is_Equality or fact.subs(*question.args) != sympy.true)


@contextmanager
def for_this_call_alone() -> Iterator[None]:
    """Suspends real values for a call: Dynamo and decompositions cannot cope with them."""
    mode = torch._guards.detect_fake_mode()
    try:
        with _CONFIG.patch(fake_tensor_propagate_real_tensors=False):
            yield
    finally:
        if mode:
            mode.propagate_real_tensors = False


def real(value: Any) -> Any:
    """The example's value behind a fake tensor or a symbolic number."""
    if isinstance(value, Tensor) and is_fake(value):
        return value.real_tensor.detach().clone()  # type: ignore[attr-defined]
    if isinstance(value, _SYMBOLS):
        node: Any = value.node
        known = {}
        # The first two names are those of torch 2.10 and earlier.
        for name in (
            *("var_to_val", "unbacked_var_to_val"),
            *("backed_var_to_val", "real_tensor_prop_unbacked_vals"),
        ):
            known.update(vars(node.shape_env).get(name, {}))
        return node.pytype(node.expr.xreplace(known))
    return value


def are_carried() -> bool:
    """The known case of these hooks."""
    noticed, values = [], []

    class Branching(torch.nn.Module):
        def forward(self, x: Tensor) -> Tensor:
            with for_this_call_alone():
                total = x.sum()
                with without_modes(), without_dispatch_modes():
                    values.append(real(total))
                return x + 1 if total > 0 else x

    with deciding(lambda error, _: noticed.append(error), noticed.append):
        torch.export.export(Branching(), (ones(2),), strict=False)
    return bool(noticed) and bool(values[0] == 2)
