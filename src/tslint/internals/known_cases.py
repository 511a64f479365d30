"""Notices that torch has changed its private API, so that silence never passes for proof.

A hook that torch no longer calls raises nothing. So each one that a verdict rests on first runs on
a tiny case whose answer is known. A name that is simply gone raises, and `change_behind` tells that
error from one of the model's.
"""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import cache, wraps
from pathlib import Path
from traceback import extract_tb

import torch

from tslint.core.patching import patched, quiet
from tslint.core.torch_releases import NEWEST_TORCH

_FENCE = Path(__file__).parent
_CURE = f"upgrade tslint, or use a torch that it knows, such as {NEWEST_TORCH}"


def known_case(use: str) -> Callable[[Callable[..., bool]], Callable[..., str | None]]:
    """Turns a test of some hooks into the reason why they cannot be trusted, or else None.

    `use` ends the sentence "tslint cannot ...". A test runs once in a process.
    """

    def decorate(passes: Callable[..., bool]) -> Callable[..., str | None]:
        @cache
        @wraps(passes)
        def failure(*variant: Hashable) -> str | None:
            try:
                with quiet(), torch.inference_mode(False), torch.random.fork_rng([]):
                    if passes(*variant):
                        return None
                sign = "comes out wrong"
            except Exception as error:
                sign = f"raises {_first_line(error)}"
            return f"tslint cannot {use} on torch {torch.__version__}: a known case {sign}; {_CURE}"

        return failure

    return decorate


def ones(*shape: int) -> torch.Tensor:
    """An input for a known case, whatever defaults the user's code has set."""
    return torch.ones(shape, dtype=torch.float32, device="cpu")


def hooked(owner: object, name: str, hook: object) -> AbstractContextManager[None]:
    """`patched`, but it raises if torch has no such name, and so would never call the hook."""
    getattr(owner, name)
    return patched(owner, name, hook)


def change_behind(error: BaseException) -> str | None:
    """The reason and the cure, if this package raised the error by asking for a missing name."""
    if not isinstance(error, AttributeError | ImportError):
        return None
    frames = extract_tb(error.__traceback__)
    asking = [f for f in frames if f.name != "__getattr__" and "importlib" not in f.filename]
    if not asking or Path(asking[-1].filename).parent != _FENCE:
        return None
    return (
        f"torch {torch.__version__} lacks a name that tslint uses ({_first_line(error)}); {_CURE}"
    )


def _first_line(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".splitlines()[0][:160]
