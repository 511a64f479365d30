"""Looks up a call of the model's in the catalogue of replacements for single operators."""

import inspect
from contextlib import suppress
from typing import Any

import torch

from tslint import internals
from tslint.catalogue.operators.cures import advice_for
from tslint.dynamic.targets.refused.calls import Call, Operand

SYMBOLS = {
    **{"add": "+", "mul": "*", "floordiv": "//", "mod": "%"},
    **{"rshift": ">>", "lshift": "<<", "and": "&", "or": "|", "xor": "^"},
}
_SPELLINGS = {
    f"__{side}{name}__": symbol for name, symbol in SYMBOLS.items() for side in ("", "r", "i")
}


def operator_advice(call: Call, route: str, *, blames_dtype: bool) -> str | None:
    """The catalogue's cure for a call. One for a dtype counts only with `blames_dtype`."""
    facts = {**_arguments(call), "route": route}
    first = next(iter(call.operands), None)
    if call.name == "where" and call.operands:
        first = call.operands[-1]  # Its first is the condition.
    if first is None:
        return advice_for(call.name, **facts)
    if "pool" in call.name and not blames_dtype and facts.get("divisor_override") is None:
        return None  # Its cure is for a missing batch axis, which has been looked for.
    dtype = str(first.dtype) if blames_dtype or first.dtype.is_complex else None
    name = _SPELLINGS.get(call.name, call.name)
    own = advice_for(name, **{**facts, "rank": first.rank})
    return own or advice_for(name, dtype=dtype, **{**facts, "rank": first.rank})


def _arguments(call: Call) -> dict[str, Any]:
    """A call's numbers, strings and flags by name, with their defaults."""
    named = {}
    with suppress(TypeError, ValueError, StopIteration):
        named = _bound(call)
    plain = (bool, int, float, str, type(None))
    return {k: v for k, v in named.items() if isinstance(v, plain) and k != "dtype"}


def _bound(call: Call) -> dict[str, Any]:
    kwargs = dict(call.kwargs or {})
    packet = getattr(torch.ops.aten, call.name, None) if not call.name.startswith("__") else None
    if packet is None:
        bound = inspect.signature(call.function).bind(*call.args, **kwargs)
        bound.apply_defaults()
        return dict(bound.arguments)
    overloads = (getattr(packet, name) for name in packet.overloads())
    fitting = next(each for each in overloads if _fits(each, call))
    return internals.named_arguments(fitting, call.args, kwargs)


def _fits(overload: Any, call: Call) -> bool:
    parameters = internals.parameters_of(overload)
    given = {**dict(zip(parameters, call.args, strict=False)), **(call.kwargs or {})}
    return len(call.args) <= len(parameters) and all(
        name in parameters and (value is None or parameters[name] == isinstance(value, Operand))
        for name, value in given.items()
    )
