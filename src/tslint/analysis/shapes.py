"""What is known about the axes of a tensor whose real shape nobody gave.

Knowledge grows as the model runs: a convolution fixes the channels of its input, an unpacking
shows the rank. Rules therefore ask only after the whole model has been seen.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tslint.analysis.events import Place


class Varies(IntEnum):
    NO = 0
    UNKNOWN = 1
    LIKELY = 2
    """An axis of the input that no weight fixes, in a place where channels also occur."""
    YES = 3


class Origin(Enum):
    INPUT = "input"
    OPAQUE = "the result of a step that the analysis cannot see into"
    CONSTANT = "weights and constants"


@dataclass(slots=True, eq=False)
class Dim:
    """One axis: settled, derived from other axes, or judged by its place in a shape."""

    settled: Varies | None = None
    sources: "tuple[Dim, ...]" = ()
    shape: "Shape | None" = None
    index: int = 0
    follows_data: bool = False
    is_long: bool = False
    """Whether the source shows a length of more than 1."""

    @property
    def varies(self) -> Varies:
        if self.settled is not None:
            return self.settled
        if self.shape is not None:
            return self.shape.guess(self.index)
        return max([source.varies for source in self.sources], default=Varies.NO)

    @property
    def roots(self) -> "tuple[Dim, ...]":
        if self.settled is Varies.NO:
            return ()
        return self.sources or (self,)

    def fix(self) -> None:
        """Record that weights or a check allow this axis one size only."""
        if self is not UNSEEN and self.settled is not Varies.NO:
            self.settled = Varies.NO
            if len(self.sources) == 1:
                self.sources[0].fix()


class Frozen(Dim):
    """An axis made from `int(n)`. If weights then fix it, `n` never varied."""

    __slots__ = ("_was",)

    def __init__(self, was: Dim) -> None:
        super().__init__(Varies.NO)
        self._was = was

    def fix(self) -> None:
        self._was.fix()


class Recurrent(Dim):
    """The length of the sequence that an LSTM or a GRU returns."""

    __slots__ = ("layer_at",)

    def __init__(self, length: Dim, layer_at: "Place") -> None:
        super().__init__(sources=length.roots)
        self.layer_at = layer_at


FIXED = Dim(Varies.NO)
LONG = Dim(Varies.NO, is_long=True)
ONE = Dim(Varies.NO)
UNSEEN = Dim(Varies.UNKNOWN)
_MOST_SOURCES = 8


def derived(dims: Iterable[Dim]) -> Dim:
    roots = tuple(dict.fromkeys([root for dim in dims for root in dim.roots]))
    if len(roots) > _MOST_SOURCES:
        roots = tuple(sorted(roots, key=lambda root: -root.varies)[:_MOST_SOURCES])
    return Dim(sources=roots) if roots else FIXED


def counted_by_data() -> Dim:
    return Dim(Varies.YES, follows_data=True)


class Shape:
    """Axes by index. Until the rank is known, those from the front and the back are kept apart."""

    __slots__ = ("_axes", "_rank", "met_unseen_layer", "origin")

    def __init__(self, origin: Origin, dims: Sequence[Dim] | None = None) -> None:
        self.origin = origin
        self.met_unseen_layer = False
        """Whether weights that the analysis cannot see may fix one of its axes."""
        self._rank = None if dims is None else len(dims)
        self._axes: dict[int, Dim] = dict(enumerate(dims)) if dims else {}

    @property
    def rank(self) -> int | None:
        return self._rank

    @property
    def dims(self) -> list[Dim] | None:
        rank = self.rank
        return None if rank is None else [self.at(index) for index in range(rank)]

    def at(self, index: int) -> Dim:
        if self._rank is not None:
            if not -self._rank <= index < self._rank:
                return UNSEEN
            index %= self._rank
        if index not in self._axes:
            constant = self.origin is Origin.CONSTANT
            self._axes[index] = FIXED if constant else Dim(shape=self, index=index)
        return self._axes[index]

    def place_axis(self, index: int, dim: Dim) -> None:
        self._axes[index] = dim

    def with_rank(self, rank: int) -> "Shape":
        """This shape, now known to have that rank; or a new one where the two disagree."""
        if self._rank is None and all(-rank <= index < rank for index in self._axes):
            self._rank = rank
            for index in [index for index in self._axes if index < 0]:
                from_back = self._axes.pop(index)
                twin = self._axes.setdefault(index + rank, from_back)
                if twin is not from_back:
                    _unify(twin, from_back)
        return self if self._rank == rank else self.unrelated().with_rank(rank)

    def unrelated(self) -> "Shape":
        return Shape(Origin.CONSTANT if self.origin is Origin.CONSTANT else Origin.OPAQUE)

    def any_axis(self) -> Dim:
        """An axis whose index is not known."""
        if self.origin is Origin.CONSTANT:
            return FIXED
        dims = self.dims
        return FIXED if dims and not any(dim.varies for dim in dims) else Dim(Varies.LIKELY)

    def guess(self, index: int) -> Varies:
        """Judge an axis that nothing settled by the layouts that models use."""
        free = self.origin is Origin.INPUT and not self.met_unseen_layer
        doubtful = Varies.LIKELY if free else Varies.UNKNOWN
        rank = self._rank
        if rank is None:
            return self._guess_without_rank(index, doubtful)
        index %= rank
        if index == 0:
            return Varies.YES if rank > 1 else doubtful
        if rank == 2:
            return doubtful
        if index == 1:
            if self._is_fixed(2) or (rank == 4 and self._is_fixed(3)):
                return Varies.YES if rank != 4 else Varies.LIKELY
            return Varies.LIKELY if rank == 3 else Varies.UNKNOWN
        if rank == 3:
            return Varies.YES if self._is_fixed(1) else doubtful
        return Varies.YES

    def _guess_without_rank(self, index: int, doubtful: Varies) -> Varies:
        if index in (0, -2) or index > 2:
            return Varies.YES
        if index == 1:
            image = 3 in self._axes or (-2 in self._axes and not self._is_fixed(-1))
            if self._is_fixed(-1) and 2 in self._axes and not image:
                return Varies.YES
            return Varies.UNKNOWN if image else doubtful
        if index == 2:
            if 3 in self._axes:
                return Varies.YES
            return Varies.UNKNOWN if self._is_fixed(-1) else Varies.LIKELY
        if index == -1:
            return Varies.LIKELY if -2 in self._axes else doubtful
        return Varies.UNKNOWN

    def _is_fixed(self, index: int) -> bool:
        return index in self._axes and self._axes[index].settled is Varies.NO


class Retailed(Shape):
    """A shape of unknown rank whose last `dropped` axes were replaced by `tail`."""

    __slots__ = ("_base", "_dropped", "_tail")

    def __init__(self, base: Shape, dropped: int, tail: Sequence[Dim]) -> None:
        super().__init__(base.origin)
        self._base: Shape = base
        self._dropped: int = dropped
        self._tail: Sequence[Dim] = tail
        if isinstance(base, Retailed) and len(base._tail) >= dropped:
            self._base, self._dropped = base._base, base._dropped
            self._tail = [*base._tail[: len(base._tail) - dropped], *tail]

    @property
    def rank(self) -> int | None:
        rank = self._base.rank
        return None if rank is None else max(rank - self._dropped, 0) + len(self._tail)

    def at(self, index: int) -> Dim:
        rank = self.rank
        if index >= 0:
            if rank is None:
                return UNSEEN if index >= 2 and self._may_be_new() else self._base.at(index)
            if index >= rank:
                return UNSEEN
            index -= rank
        if -index <= len(self._tail):
            return self._tail[index]
        return self._base.at(index + len(self._tail) - self._dropped)

    def _may_be_new(self) -> bool:
        """Whether an inner axis may be one of the tail's, and so unlike the base's."""
        if self._dropped < len(self._tail):
            return bool(self._tail)
        is_fixed = bool(self._tail) and self._tail[-1].settled is Varies.NO
        return is_fixed and self._base.at(-1).settled is not Varies.NO

    def with_rank(self, rank: int) -> Shape:
        if rank >= len(self._tail):
            self._base.with_rank(rank - len(self._tail) + self._dropped)
        return self if self.rank == rank else self.unrelated().with_rank(rank)


def _unify(kept: Dim, other: Dim) -> None:
    if other.settled is Varies.NO:
        kept.fix()
    elif other.shape is not None and other not in kept.sources:
        other.shape, other.sources = None, (kept,)


def shape_of(dims: Sequence[Dim]) -> Shape:
    constant = all(dim.settled is Varies.NO for dim in dims)
    return Shape(Origin.CONSTANT if constant else Origin.OPAQUE, dims)


def with_tail(shape: Shape, dropped: int, tail: Sequence[Dim]) -> Shape:
    dims = shape.dims
    if dims is None:
        return Retailed(shape, dropped, tail)
    return shape_of([*dims[: max(len(dims) - dropped, 0)], *tail])


def either(left: Shape, right: Shape) -> Shape:
    """The shape after two branches meet."""
    if left is right:
        return left
    ours, theirs = left.dims, right.dims
    if ours is not None and theirs is not None and len(ours) == len(theirs):
        return shape_of([_either_dim(a, b) for a, b in zip(ours, theirs, strict=True)])
    return _better_known(left, right)


def _either_dim(left: Dim, right: Dim) -> Dim:
    return left if left is right else derived((left, right))


def broadcast(left: Shape, right: Shape) -> Shape:
    if left is right or right.rank == 0:
        return left
    ours, theirs = left.dims, right.dims
    if ours is None or theirs is None:
        return right if left.rank == 0 else _better_known(left, right)
    # A constant of fewer axes may well hold a single number.
    by_table = any(s.origin is Origin.CONSTANT and (s.rank or 0) > 2 for s in (left, right))
    if len(ours) < len(theirs):
        ours, theirs = theirs, ours
    theirs = [ONE] * (len(ours) - len(theirs)) + theirs
    return shape_of([_broadcast_dim(a, b, by_table) for a, b in zip(ours, theirs, strict=True)])


def _broadcast_dim(left: Dim, right: Dim, by_table: bool) -> Dim:
    if left is ONE or right is ONE:
        return right if left is ONE else left
    if by_table and (FIXED in (left, right) or LONG in (left, right)):
        return FIXED
    return right if right.varies > left.varies else left


def _better_known(left: Shape, right: Shape) -> Shape:
    def worth(shape: Shape) -> tuple[bool, bool, bool]:
        return (
            shape.origin is not Origin.CONSTANT,
            (shape.rank or 0) > 2,
            shape.rank is None and (isinstance(shape, Retailed) or shape.origin is Origin.INPUT),
        )

    return right if worth(right) > worth(left) else left
