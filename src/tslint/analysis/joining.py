"""One value that stands for either of two, as needed where branches meet."""

from collections.abc import Iterable

from tslint.analysis.events import Call
from tslint.analysis.shapes import either
from tslint.analysis.values import (
    FLOAT,
    PLAIN,
    UNKNOWN,
    Class,
    Const,
    Device,
    External,
    Function,
    Maybe,
    Object,
    OneOf,
    Partial,
    Plain,
    Seq,
    Size,
    Sizes,
    Table,
    Tensor,
    Value,
    is_none,
    present,
)

_CALLABLES = (Object, Function, Class, Partial, External, OneOf)
_MOST_OPTIONS = 8
_DEEPEST = 4
# Where kinds differ, the one that can do harm is kept.
_PRECEDENCE: dict[type, int] = {Tensor: 6, Size: 5, Sizes: 4, Seq: 4, Table: 4, Device: 3}


def join_all(values: Iterable[Value], empty: Value = UNKNOWN) -> Value:
    joined = None
    for value in values:
        joined = value if joined is None else join(joined, value)
    return empty if joined is None else joined


def join(left: Value, right: Value, depth: int = 0) -> Value:
    if left is right:
        return left
    if type(left) is Const and type(right) is Const:
        same = type(left.value) is type(right.value) and left.value == right.value
        return left if same else _join_constants(left, right)
    if type(left) is Maybe or type(right) is Maybe or is_none(left) or is_none(right):
        kept = [present(value) for value in (left, right) if not is_none(value)]
        joined = kept[0] if len(kept) == 1 else join(kept[0], kept[1], depth)
        return joined if joined is UNKNOWN or type(joined) is Plain else Maybe(joined)
    if isinstance(left, _CALLABLES) or isinstance(right, _CALLABLES):
        return _one_of(left, right)
    if type(left) is type(right):
        return _join_alike(left, right, depth) if depth < _DEEPEST else UNKNOWN
    return _join_unlike(left, right)


def _join_constants(left: Const, right: Const) -> Value:
    named = [side.value for side in (left, right) if isinstance(side.value, str)]
    return Device("chosen") if any(name.startswith("cuda") for name in named) else PLAIN


def _one_of(left: Value, right: Value) -> Value:
    sides = [side.options if isinstance(side, OneOf) else (side,) for side in (left, right)]
    options = {
        option.name if isinstance(option, External) else option: option
        for side in sides
        for option in side
    }
    kept = tuple(options.values())[:_MOST_OPTIONS]
    if all(isinstance(key, str) and key.endswith("Tensor") for key in options):
        # As in `torch.cuda.FloatTensor if cuda else torch.FloatTensor`: one fault, not two.
        return max(kept, key=lambda option: ".cuda." in getattr(option, "name", ""))
    return kept[0] if len(kept) == 1 else OneOf(kept)


def _join_alike(left: Value, right: Value, depth: int) -> Value:
    if isinstance(left, Tensor) and isinstance(right, Tensor):
        return Tensor(
            either(left.shape, right.shape),
            live=left.live or right.live,
            sure=left.sure and right.sure,
            on_cpu_since=_still_on_cpu(left, right),
            boolean=left.boolean and right.boolean,
            built_on_cpu=left.stays_behind and right.stays_behind,
            dtype=left.dtype if left.dtype == right.dtype else None,
            floating=left.floating and right.floating,
            stored=left.stored and right.stored,
        )
    if isinstance(left, Size) and isinstance(right, Size):
        form = left.form if left.form == right.form else "number"
        return Size(tuple(dict.fromkeys(left.dims + right.dims)), left.read, form)
    if isinstance(left, Seq) and isinstance(right, Seq):
        if left.exact and right.exact and len(left.items) == len(right.items):
            pairs = zip(left.items, right.items, strict=True)
            return Seq([join(a, b, depth + 1) for a, b in pairs], kind=left.kind)
        items = list(dict.fromkeys(left.items + right.items))[: 2 * _MOST_OPTIONS]
        return Seq(items, exact=False, kind=left.kind)
    if isinstance(left, Table) and isinstance(right, Table):
        entries = {
            key: join(left.entries.get(key, PLAIN), right.entries.get(key, PLAIN), depth + 1)
            for key in {**left.entries, **right.entries}
        }
        return Table(entries, left.other or right.other)
    if isinstance(left, Device) and isinstance(right, Device) and left.kind != right.kind:
        captured = [side for side in (left, right) if side.kind == "captured"]
        return captured[0] if captured else Device("chosen", left.read)
    return right if left is FLOAT or (isinstance(right, Plain) and right.frozen_by) else left


def _still_on_cpu(left: Tensor, right: Tensor) -> tuple[Call, ...]:
    if left.on_cpu_since == right.on_cpu_since:
        return left.on_cpu_since
    origins = (call for side in (left, right) if side.shape.rank != 0 for call in side.on_cpu_since)
    # As in `if x.is_cuda: t = t.cuda()`, where the move is the fault.
    return tuple(dict.fromkeys(call for call in origins if not call.moved))


def _join_unlike(left: Value, right: Value) -> Value:
    if _PRECEDENCE.get(type(left), 0) < _PRECEDENCE.get(type(right), 0):
        left, right = right, left
    if isinstance(left, Tensor):
        if isinstance(right, Seq) and not left.sure:
            return Seq([*right.items, left], exact=False, kind=right.kind)
        return Tensor(left.shape, left.live, sure=False, on_cpu_since=left.on_cpu_since)
    if isinstance(left, Seq):
        extra = right if isinstance(right, Sizes) else PLAIN
        return extra if extra is right else Seq([*left.items, extra], False, left.kind)
    if isinstance(left, Table):
        return Table(left.entries, left.other or PLAIN)
    if isinstance(left, Device):
        return left if left.kind == "captured" else Device("chosen", left.read)
    if isinstance(left, Size | Sizes):
        return left
    if UNKNOWN in (left, right):
        return UNKNOWN
    plain = left if isinstance(left, Plain) else right
    return plain if isinstance(plain, Plain) and plain is not FLOAT else PLAIN
