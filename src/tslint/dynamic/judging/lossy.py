"""The error of a file's results, for one that is not meant to be exact."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from math import inf

from torch import Tensor

from tslint.dynamic.runtime import compare


@dataclass(frozen=True)
class Error:
    absolute: float = 0.0
    share: float = 0.0
    """The error as a share of the largest output. For integers, the share that differ."""


def largest(errors: Iterable[Error]) -> Error:
    found = [Error(), *errors]
    return Error(max(each.absolute for each in found), max(each.share for each in found))


def error_of(wanted: Sequence[Tensor], got: Sequence[Tensor]) -> Error:
    """The largest error over all outputs, which is infinite if their shapes differ."""
    if [each.shape for each in wanted] != [each.shape for each in got]:
        return Error(inf, inf)
    return largest(_error(*pair) for pair in zip(wanted, got, strict=True) if pair[0].numel())


def _error(wanted: Tensor, got: Tensor) -> Error:
    is_whole = not (wanted.is_floating_point() or wanted.is_complex())
    if is_whole:
        wanted, got = wanted.double(), got.double()
    # The largest number of a narrower type stands in for any that is larger, as in a mask.
    alike = (wanted == got) | (wanted.isnan() & got.isnan()) | _both_huge(wanted, got)
    gap = float((wanted - got).abs().nan_to_num(inf, inf).masked_fill(alike, 0).max())
    if is_whole:
        return Error(gap, float((~alike).double().mean()))
    return Error(gap, gap and gap / (compare.scale_of(wanted) or 1.0))


def _both_huge(wanted: Tensor, got: Tensor) -> Tensor:
    return (wanted.abs() > 65504) & (got.abs() >= 1e4) & (wanted.sgn() == got.sgn())
