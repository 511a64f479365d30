"""Tries each indexing operator on the CPU before a GPU gets it.

An index out of range raises on the CPU. On a GPU it ends CUDA for the whole process, and made-up
inputs give such indices on purpose. The screen sits in torch's dispatcher, so it serves eager
mode, the tracer and loaded models alike, and is recorded in no graph.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tslint import internals
from tslint.dynamic.runtime.inputs import mapped, tensors_in

_ASSERTING = """
    index index_select gather take put_ _index_put_impl_ index_add index_add_ index_copy
    index_copy_ index_fill_ index_reduce index_reduce_ scatter scatter_ scatter_add scatter_add_
    scatter_reduce scatter_reduce_ masked_scatter_ repeat_interleave embedding_renorm_
    _embedding_bag _embedding_bag_forward_only max_unpool2d max_unpool3d nll_loss_forward
    nll_loss2d_forward binary_cross_entropy _assert_async
""".split()
"""Operators whose CUDA kernels assert on values. `embedding` and `one_hot` end in these."""
_active: list[None] = []
_refusals: list[Exception] = []


@contextmanager
def screened() -> Iterator[None]:
    if _active:
        yield
        return
    _active.append(None)
    try:
        with internals.called_before(_ASSERTING, _try_on_cpu):
            yield
    finally:
        _active.pop()


@contextmanager
def refusals_worded() -> Iterator[None]:
    """Put back the text of the screen's errors, which TorchScript drops."""
    _refusals.clear()
    try:
        yield
    except RuntimeError as error:
        if not _refusals or error is _refusals[-1]:
            raise
        raise RuntimeError(f"{str(error).rstrip()}\nRuntimeError: {_refusals[-1]}") from None


def _try_on_cpu(operator: Any, args: Any, kwargs: Any) -> None:
    if not any(tensor.is_cuda for tensor in tensors_in((args, kwargs))):
        return
    args, kwargs = mapped((args, kwargs), lambda tensor: tensor.to("cpu", copy=True))
    try:
        operator(*args, **kwargs)
    except (IndexError, RuntimeError) as error:
        # The CPU has no kernel for some dtypes that a GPU takes.
        if not (isinstance(error, NotImplementedError) or "not implemented for" in str(error)):
            _refusals[:] = [error]
            raise
