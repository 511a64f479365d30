"""Which calls are worth following. Most of a framework is bookkeeping that no rule asks about."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import TypeGuard

from tslint.analysis.flow.state import Arguments, Frame
from tslint.analysis.source.outline import Region
from tslint.analysis.source.project import Module
from tslint.analysis.values import (
    PLAIN,
    Class,
    External,
    Function,
    Instance,
    Partial,
    Seq,
    Size,
    Sizes,
    Tensor,
    Value,
    constant_tensor,
    leaves,
)

_ADDS_TO_SELF = re.compile(
    r"\w\.\w+(\[.*\])?\s*[,+]?=|register_|add_module|setattr|append|extend|self\._"
)
_ADDS_A_PART = re.compile(r"register_(buffer|parameter)|add_module|\bnn\.[A-Z]|\.cuda\(")
_MAKES_A_PART = re.compile(
    r"\bnn\.|cuda\b|(?i:(layer|block|conv|norm|act|attn)s?\d?d?\()|\w+_(layer|fn|cls|class)\b"
)
_COMPUTES = re.compile(r"\btorch\.[a-z_]+\(|\bnn\.|_tracing|cuda\b|random")
_SHORT = 12
_LARGE_TABLE = 60
_REGISTRY = 5
_SAMPLES = 2


def may_build(frame: Frame, callee: Value) -> bool:
    """Whether a call made for its effect alone, while a model is built, can add to the model."""
    function = callee.callee if isinstance(callee, Partial) else callee
    if isinstance(function, External):
        return not function.name.startswith("torch.nn.init.")
    if not isinstance(function, Function) or function.outline is None:
        return True
    if function.name == "__init__" or function.owner is None:
        return function.name == "__init__"
    owner = frame.activation.owner
    local = owner is None or function.module is owner.module
    pattern = _ADDS_TO_SELF if local else _ADDS_A_PART
    return _has(pattern, function.module.code_of(function.outline.region))


def is_bookkeeping(frame: Frame, function: Function, given: Arguments) -> bool:
    """A long function in another file that gets no tensor, and names nothing that makes one."""
    owner, outline = frame.activation.owner, function.outline
    if outline is None or frame.activation.phase == "script":
        return False
    if function.module is (owner.module if owner else frame.module):
        return False
    first = given.args[0] if given.args else None
    builds = function.name == "__init__"
    if isinstance(first, Instance) and (first.cls.is_module if builds else frame.in_forward):
        return False
    words = _COMPUTES if frame.in_forward else _MAKES_A_PART
    if not _is_long_without(words, function.module.code_of(outline.region)):
        return False
    values = leaves(Seq([*given.args, *given.keywords.values()]))
    return not any(isinstance(value, Tensor | Size | Sizes) or _is_part(value) for value in values)


def worth_following(frame: Frame, options: Sequence[Value]) -> Sequence[Value]:
    """Of a registry of layers from other files, a few stand for all. Each is analysed at home."""
    if len(options) < _REGISTRY or frame.activation.owner is None:
        return options
    layers = [o for o in options if _is_part(o) and o.module is not frame.module]
    spared = layers[_SAMPLES:] if len(layers) >= _REGISTRY else []
    frame.run.submodules.update(dict.fromkeys(spared, False))
    return [option for option in options if option not in spared]


def stand_in(function: Function) -> Value:
    """For the result of bookkeeping, which may yet be a table of constants."""
    if function.outline is None or "torch." not in function.module.code_of(function.outline.region):
        return PLAIN
    tensor = constant_tensor()
    tensor.sure, tensor.polymorphic = False, True
    return tensor


def is_large_table(module: Module, region: Region) -> bool:
    """A registry of names or settings, from which no one entry could be picked anyway."""
    large = region.end_line - region.line > _LARGE_TABLE
    return large and not _has(_COMPUTES, module.code_of(region))


def _is_part(value: Value) -> TypeGuard[Class]:
    return isinstance(value, Class) and value.is_module


def _is_long_without(words: re.Pattern[str], code: str) -> bool:
    return code.count("\n") > _SHORT and not _has(words, code)


@lru_cache(maxsize=1024)
def _has(words: re.Pattern[str], code: str) -> bool:
    return bool(words.search(code))
