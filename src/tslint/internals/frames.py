"""Reads the variables of torch's own frames, whose names are as private as any.

They only sharpen the report of a fault that is already known.
"""

from collections.abc import Iterator, Mapping
from traceback import walk_tb
from types import FrameType
from typing import Any

from torch.nn.utils.rnn import PackedSequence


def error_locals(*errors: BaseException) -> Iterator[Mapping[str, Any]]:
    """The variables of each frame that the errors passed through, innermost first."""
    for error in errors:
        yield from (frame.f_locals for frame, _ in reversed(list(walk_tb(error.__traceback__))))


def nodes_in_hand(*errors: BaseException) -> Iterator[Any]:
    """What may be the graph node that was being saved, decomposed or translated."""
    return (variables.get(name) for variables in error_locals(*errors) for name in ("node", "n"))


def refused_function(error: BaseException) -> Any:
    """What ExecuTorch's verifier was looking at."""
    return next(error_locals(error)).get("op")


def has_packed_input(forward: FrameType) -> bool:
    """Whether this call of a recurrent layer was given a packed sequence."""
    return isinstance(forward.f_locals.get("orig_input"), PackedSequence)
