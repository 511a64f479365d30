"""Tells a fault of the machine, such as a full GPU or a changed torch, from one of the model."""

import ast
import re
from collections.abc import Iterator
from contextlib import contextmanager
from traceback import walk_tb

import torch

from tslint import locate
from tslint.catalogue.removed import ADVICE
from tslint.core.files import display_path
from tslint.dynamic.records.raised import chain_of, first_line
from tslint.internals.known_cases import change_behind

_FULL_GPU = "the GPU ran out of memory ({}); free it, or use smaller inputs or fewer --jobs"
_FULL_HOST = "it ran out of memory ({}); use smaller inputs or fewer --jobs"
_UNUSABLE = "the GPU cannot be used ({}); with CUDA_VISIBLE_DEVICES empty, one is simulated"
_STOPPED = "CUDA stopped working in this process ({})"
_ALONE = "check the model alone, or with --device cpu"
_DEAD = f"{_STOPPED}; {_ALONE}"
_SIGNS = {
    _FULL_GPU: (
        "CUDA out of memory",
        "HIP out of memory",
        "error: out of memory",
        "_ALLOC_FAILED",
        "_ALLOCATION_FAILED",
        # What cuBLAS and cuDNN say when they have no room to start in.
        "_STATUS_NOT_INITIALIZED",
    ),
    _FULL_HOST: ("DefaultCPUAllocator", "std::bad_alloc", "Failed to allocate memory"),
    _UNUSABLE: (
        "no kernel image is available",
        "busy or unavailable",
        "uncorrectable ECC error",
        "Cannot re-initialize CUDA",
    ),
    _DEAD: (
        "device-side assert triggered",
        "illegal memory access",
        "illegal instruction was encountered",
        "error: misaligned address",
        "unspecified launch failure",
        "launch timed out",
    ),
}
_MISSING_NAMES = (
    (r"module '([\w.]+)' has no attribute '(\w+)'", r"\1.\2"),
    (r"cannot import name '(\w+)' from '([\w.]+)'", r"\2.\1"),
    (r"(?s)object has no attribute (\w+):.*\bjit\.\1\b", r"torch.jit.\1"),  # From the compiler.
    (r"No module named '([\w.]+)'", r"\1"),
)
"""Errors for a missing name, matched by text since the exporters wrap them in their own."""
_watches: list[list[str]] = []


class MachineFault(Exception):
    """A failure of the machine, and not of the model. The message gives the reason and the cure."""


def fault_in(error: BaseException | str) -> str | None:
    """The reason and the cure, if the machine is behind this error or one that led to it."""
    for link in [error] if isinstance(error, str) else chain_of(error):
        said = first_line(link)
        if isinstance(link, BaseException) and (change := change_behind(link) or removal_in(link)):
            return change
        if isinstance(link, MemoryError):
            return _FULL_HOST.format(said)
        for wording, signs in _SIGNS.items():
            if any(sign in said for sign in signs):
                return wording.format(said.partition(". ")[0])
    return None


def removed_name_in(error: BaseException) -> str | None:
    for pattern, name in _MISSING_NAMES:
        if (found := re.search(pattern, str(error))) and found.expand(name) in ADVICE:
            return found.expand(name)
    return None


REMOVALS: set[str | None] = set()
"""The removed names that have stopped a model in this process."""


def cure_for_removal(error: BaseException) -> str:
    REMOVALS.add(removed_name_in(error))
    is_library = any(locate.is_installed(span.path) for span in locate.error_stack(error)[:1])
    cure = "upgrade that library" if is_library else "replace it as `tslint --explain TSL004` says"
    return f"torch 2.16 removed it, so {cure}, or use an earlier torch"


def removal_in(error: BaseException) -> str | None:
    """The reason and the cure, if the model asked for a name that went with TorchScript."""
    seen = [error]
    while not (name := removed_name_in(error)):
        handled = error.__cause__ or _replaced_by(error)
        if handled is None or handled in seen:
            return None
        seen.append(error := handled)
    stack = (span for span in locate.error_stack(error) if span.path.is_file())
    place = next((f" ({display_path(span.path)}:{span.line})" for span in stack), "")
    return f"the model needs `{name}`{place}; {cure_for_removal(error)}"


def _replaced_by(error: BaseException) -> BaseException | None:
    """The error that an `except` block replaced with this one, by an explicit `raise`."""
    earlier, frames = error.__context__, [frame for frame, _ in walk_tb(error.__traceback__)]
    if not (earlier and earlier.__traceback__ and frames[-1:] == [earlier.__traceback__.tb_frame]):
        return None
    statements = map(locate.statement_at, locate.error_stack(error)[:1])
    return earlier if any(isinstance(each, ast.Raise) for each in statements) else None


def note(error: BaseException) -> None:
    """Record a machine fault behind a caught error, before that is blamed on the model."""
    if _watches and (reason := fault_in(error)):
        for reasons in _watches:
            reasons.append(reason)


def require_none_noted() -> None:
    """Raise any noted machine fault now, before a step that cannot be undone, such as saving."""
    if _watches and _watches[-1]:
        raise MachineFault(_watches[-1][0])


@contextmanager
def watched(device: str) -> Iterator[None]:
    """Raise `MachineFault` on exit if the machine failed in the block, whoever caught the error."""
    reasons: list[str] = []
    refused = _refused_allocations(device)

    def settle() -> None:
        if reason := dead_context(device):
            raise MachineFault(f"{reason}; {_ALONE}")
        if reasons:
            raise MachineFault(reasons[0])
        if _refused_allocations(device) > refused:
            raise MachineFault(_FULL_GPU.format("an allocation was refused"))

    _watches.append(reasons)
    try:
        yield
    except Exception as error:
        note(error)
        settle()
        raise
    finally:
        _watches.pop()
    settle()


def dead_context(device: str) -> str | None:
    """Why CUDA is of no more use to this process, if so. A failed kernel is never forgotten."""
    try:
        if _is_started(device):
            torch.cuda.synchronize(device)
    except RuntimeError as error:
        return None if "out of memory" in first_line(error) else _STOPPED.format(first_line(error))
    return None


def _refused_allocations(device: str) -> int:
    return torch.cuda.memory_stats(device).get("num_ooms", 0) if _is_started(device) else 0


def _is_started(device: str) -> bool:
    return device.startswith("cuda") and torch.cuda.is_initialized()  # type: ignore[no-untyped-call]


def lacks_cuda(error: BaseException) -> bool:
    signs = (
        "not compiled with CUDA",
        "no NVIDIA driver",
        "No CUDA GPUs",
        "torch.cuda.FloatTensor not",
    )
    return any(sign in str(error) for sign in signs)
