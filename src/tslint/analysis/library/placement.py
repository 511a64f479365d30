"""Calls that make a tensor or move one, and the device that they leave it on."""

from tslint.analysis.events import Call
from tslint.analysis.library import tensors, vocabulary
from tslint.analysis.shapes import FIXED, Origin, Shape, derived, shape_of
from tslint.analysis.values import (
    Const,
    Device,
    External,
    Seq,
    Size,
    Sizes,
    Tensor,
    Value,
    integer,
    is_none,
    present,
    string,
)

LEGACY_CONSTRUCTORS = frozenset(
    f"{home}.{kind}Tensor"
    for home in ("torch", "torch.cuda")
    for kind in ("", "Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Byte", "Bool")
)
_RANDOM = frozenset(("rand", "randn", "randint", "randperm"))


def as_device(value: Value | None) -> Device | None:
    """The device that a value names, if it certainly names one."""
    value = value and present(value)
    if isinstance(value, Device):
        return value
    kind = (string(value) or "").partition(":")[0]
    if kind in ("cuda", "cpu"):
        return Device("cuda" if kind == "cuda" else "cpu")
    return Device("chosen") if kind in ("mps", "xpu") else None


def legacy_device(name: str | None) -> Device | None:
    """The device of a type such as `torch.cuda.FloatTensor`."""
    if name and name.startswith("torch.") and name.endswith("Tensor"):
        return Device("cuda" if name.startswith("torch.cuda.") else "cpu")
    return None


def requested_device(call: Call) -> Device | None:
    """The device that a call puts its result on, where the call says."""
    name, keyword = call.short_name, call.keywords.get("device")
    if not is_none(keyword):
        numbered = isinstance(keyword, Const) and isinstance(keyword.value, int)
        return as_device(keyword) or Device("cuda" if numbered or name == "cuda" else "chosen")
    if name in ("cuda", "cpu"):
        return as_device(Const(name))
    given = call.argument(0 if call.name.startswith(".") else 1, "other", "dtype")
    if name == "to":
        if isinstance(given, Tensor) and given.sure | given.live:
            return Device("captured")
        numbered = isinstance(given, Const) and type(given.value) is int
        return Device("cuda") if numbered else as_device(given)
    if name == "type":
        named = given.name if isinstance(given, External) else string(given)
        return given if isinstance(given, Device) else legacy_device(named)
    return legacy_device(call.name) if call.name.startswith("torch.cuda.") else None


def is_legacy_constructor(call: Call) -> bool:
    return call.name in LEGACY_CONSTRUCTORS


def create(call: Call, in_forward: bool) -> Tensor:
    name, first = call.short_name, call.argument(0, "data", "size")
    if isinstance(first, Tensor) and name in ("as_tensor", "asarray", "tensor"):
        result = tensors.like(first, first.shape)
        result.sure, first.polymorphic = True, first.polymorphic or not first.sure
        return _place(call, result, in_forward) if requested_device(call) else result
    result = tensors.consume(call.place, [first] if first else [])
    result.shape = _created_shape(call, name, first)
    copies = name in vocabulary.LITERAL_FACTORIES or is_legacy_constructor(call)
    if copies and isinstance(first, Seq | Sizes):
        result.live = False  # The values are constants from here on.
    elif not copies:
        result.live = tensors.consume(call.place, call.args).live
    result.live |= name in _RANDOM and in_forward
    unsaid = call.open_ended and "device" not in call.keywords and not requested_device(call)
    placeholder = integer(first) == 0 and name in vocabulary.SIZED_FACTORIES
    placeholder |= isinstance(first, Seq) and first.exact and not first.items and name == "tensor"
    result.on_cpu_since = (call,) if in_forward and not unsaid and not placeholder else ()
    result.built_on_cpu, result.stored = not in_forward and not unsaid, not in_forward
    return _place(call, result, in_forward)


def _created_shape(call: Call, name: str, first: Value | None) -> Shape:
    if name in vocabulary.SIZED_FACTORIES:
        return tensors.shape_from(
            ([first] if first else []) if name == "full" else call.args or [first or Seq([])]
        )
    if name == "randint":
        return tensors.shape_from([call.keywords.get("size") or (call.args or [Seq([])])[-1]])
    if name in ("linspace", "logspace"):
        return shape_of([tensors.dim_of(call.argument(2, "steps"))])
    if name in vocabulary.LITERAL_FACTORIES or is_legacy_constructor(call):
        return _literal_shape(call, first)
    length = derived(tensors.dim_of(value) for value in call.args)
    return shape_of([length] * (2 if name == "eye" else 1))


def _literal_shape(call: Call, data: Value | None) -> Shape:
    if isinstance(data, Tensor):
        return data.shape
    if isinstance(data, Const | Size):
        return tensors.shape_from(call.args) if is_legacy_constructor(call) else shape_of([])
    if isinstance(data, Seq) and all(isinstance(item, Const | Size) for item in data.items):
        return shape_of([FIXED])
    if isinstance(data, Seq | Sizes) or is_legacy_constructor(call):
        return Shape(Origin.CONSTANT)
    # A setting is most often one number, and that mixes with any device.
    return shape_of([])


def move(call: Call, result: Tensor, in_forward: bool) -> Tensor:
    """Apply what `to`, `cuda`, `cpu`, `type` or `type_as` does to the device."""
    source, result.built_on_cpu = call.args[0], False
    if isinstance(source, Tensor):
        result.on_cpu_since, result.recast = source.on_cpu_since, not source.live
        if requested_device(call) or call.short_name == "type_as":
            for origin in source.on_cpu_since:
                origin.moved = True
    if call.short_name == "type_as":
        other = call.argument(1, "other")
        result.on_cpu_since = other.on_cpu_since if isinstance(other, Tensor) else ()
        return result
    target = call.argument(1, "device")
    if call.short_name == "to" and not isinstance(target, External | None):
        result.on_cpu_since = ()  # It may be a device.
    return _place(call, result, in_forward)


def _place(call: Call, result: Tensor, in_forward: bool) -> Tensor:
    device = requested_device(call)
    if device is not None:
        result.on_cpu_since = (call,) if device.kind == "cpu" and in_forward else ()
        result.built_on_cpu &= device.kind == "cpu"
    return result
