"""The error of a file's results, for one that is not meant to be exact."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, repeat

import torch
from torch import Tensor

from tslint.core.listing import first_few
from tslint.dynamic.judging.scales import SPREADS
from tslint.dynamic.records.artifact import Channels, OutputScale, Precision
from tslint.dynamic.runtime import compare, pieces

_BY_CHANCE = 1e-6
"""How rarely one input may have as many other labels as it has, for that input to be a witness."""
_MOST_CHANNELS_NAMED = 4
_FEWEST_OF_A_LABEL = 50
_RAREST_LABEL = 0.005
_LOST = 0.9


@dataclass(frozen=True, order=True)
class Error:
    share: float = 0.0
    """The error as a share of the scale. For integers, the share that differ."""
    absolute: float = 0.0
    scale: float = 0.0
    place: str = field(default="", compare=False)
    """Which output or channels it is in, if that needs saying."""
    count: int = field(default=0, compare=False)
    """For integers, how many were compared."""
    is_of_spread: bool = field(default=False, compare=False)


def largest(errors: Iterable[Error]) -> Error:
    found = [Error(), *errors]
    worst = max(found)
    return Error(worst.share, max(each.absolute for each in found), worst.scale, worst.place)


def error_of(
    wanted: Sequence[Tensor], got: Sequence[Tensor], scales: Sequence[OutputScale] = ()
) -> Error:
    """The largest error over all outputs, which is infinite if their shapes differ."""
    if [each.shape for each in wanted] != [each.shape for each in got]:
        return Error(math.inf, math.inf)
    return largest(errors_of(wanted, got, scales))


def errors_of(
    wanted: Sequence[Tensor], got: Sequence[Tensor], scales: Sequence[OutputScale]
) -> Iterator[Error]:
    """The error in each output, and in each group of small channels."""
    padded = chain(scales, repeat(OutputScale()))
    for number, (own, theirs, scale) in enumerate(zip(wanted, got, padded, strict=False)):
        place = f" in output {number}" * (len(wanted) > 1)
        if not (own.is_floating_point() or own.is_complex()):
            differing = (own != theirs).count_nonzero() / max(own.numel(), 1)
            yield Error(float(differing), _largest_gap(own, theirs), 0.0, place, own.numel())
            yield from _lost_labels(own, theirs, place)
            continue
        yield _error(own, theirs, scale.largest, place, scale.offset)
        for group in scale.small:
            if own.shape[group.axis : group.axis + 1] == (group.size,):
                indices = torch.tensor(group.indices)
                one, other = (each.index_select(group.axis, indices) for each in (own, theirs))
                yield _error(one, other, group.scale, _named(group) + place)


def loss(
    wanted: list[Tensor], got: list[Tensor], precision: Precision, *, are_rows_alike: bool
) -> compare.Difference | None:
    """An error that this one input shows to be past the tolerance.

    A few other labels show nothing, nor do many where `are_rows_alike`: those are counted over all
    inputs.
    """
    if resized := compare.difference(wanted, got, values=False):
        return resized
    for error in sorted(errors_of(wanted, got, precision.scales), reverse=True):
        if error.share <= precision.tolerance:
            break
        if not error.count:
            text = f"is off by up to {error.absolute:.3g}{error.place}"
            span = f"{'vary on a scale of' if error.is_of_spread else 'reach'} {error.scale:.3g}"
            return compare.Difference(f"{{}} {text}, where eager's values {span}")
        if not are_rows_alike and is_significant(error, precision.tolerance, _BY_CHANCE):
            return compare.Difference(f"{{}} differs in {counted(error)}")
    return None


def counted(labels: Error) -> str:
    return f"{round(labels.share * labels.count)} of {labels.count} integers{labels.place}"


def is_significant(labels: Error, allowed: float, chance: float) -> bool:
    """Whether so many wrong have at most this `chance`, in a file with a share `allowed` wrong."""
    if labels.share <= allowed:
        return False
    pairs = ((labels.share, allowed), (1 - labels.share, 1 - allowed))
    divergence = sum(seen * math.log(seen / expected) for seen, expected in pairs if seen > 0)
    return labels.count * divergence > -math.log(chance)  # Chernoff.


def _error(wanted: Tensor, got: Tensor, scale: float, place: str, offset: float = 0.0) -> Error:
    gap, own = _largest_gap(wanted, got), pieces.scale_of(wanted)
    if offset:
        own = min(own, 2 * SPREADS * pieces.scale_of(wanted - offset))
    scale = max(scale, own)
    return Error(gap and gap / (scale or 1.0), gap, scale, place, is_of_spread=bool(offset))


def _lost_labels(wanted: Tensor, got: Tensor, place: str) -> Iterator[Error]:
    """The labels that the file has lost: a foreground may be a smaller share than is allowed."""
    labels, counts = torch.unique(wanted, return_counts=True)
    fewest = max(_FEWEST_OF_A_LABEL, _RAREST_LABEL * wanted.numel())
    for label in labels[counts >= fewest].tolist():
        given = got[wanted == label]
        if (share := float((given != label).count_nonzero() / len(given))) > _LOST:
            yield Error(share, place=f" that are {label} in eager mode{place}", count=len(given))


def _largest_gap(wanted: Tensor, got: Tensor) -> float:
    wanted, got, gap = pieces.real(wanted), pieces.real(got), 0.0
    # The largest number of a narrower type stands in for the filler of a mask.
    filler = max(65504, 10 * pieces.scale_of(wanted))
    for place in pieces.places(wanted.shape):
        own, theirs = pieces.widened(wanted[place]), pieces.widened(got[place])
        are_fillers = (own.abs() > filler) & (theirs.abs() >= 1e4) & (own.sgn() == theirs.sgn())
        alike = (own == theirs) | (own.isnan() & theirs.isnan()) | are_fillers
        gaps = (own - theirs).abs().nan_to_num(math.inf, math.inf).masked_fill(alike, 0)
        gap = max(gap, float(gaps.max()))
    return gap


def _named(group: Channels) -> str:
    first, last = group.indices[0], group.indices[-1]
    if len(group.indices) == 1:
        return f" in channel {first} of axis {group.axis}"
    is_run = last - first + 1 == len(group.indices)
    listed = first_few(map(str, group.indices), _MOST_CHANNELS_NAMED)
    return f" in channels {f'{first} to {last}' if is_run else listed} of axis {group.axis}"
