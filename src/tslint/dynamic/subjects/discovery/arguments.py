"""Makes up the arguments of a constructor, from their annotations and names."""

import argparse
import collections.abc
import enum
import inspect
import re
import typing
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from tslint.dynamic.subjects.building.loading import VARIADIC, parameters_of, required_parameters
from tslint.dynamic.subjects.discovery.usage import annotation_from_use
from tslint.dynamic.subjects.inference.words import SWITCHES, words


@dataclass(frozen=True)
class Style:
    """One consistent choice of arguments, since residual sums need their widths to agree."""

    width: int
    plurals_are_lists: bool = False


STYLES = (Style(16), Style(16, plurals_are_lists=True), Style(64), Style(4), Style(96, True))

# The first line that shares a word with the name gives the value.
_BY_WORD: tuple[tuple[str, Any], ...] = (
    ("dropout drop pdrop p", 0.0),
    ("eps epsilon", 1e-5),
    ("bias affine pretrained inplace residual bidirectional shortcut", False),
    ("device", "cpu"),
    ("dtype", torch.float32),
    (
        "momentum alpha beta gamma threshold thresh temperature tau sigma std prob decay margin lr",
        0.5,
    ),
    ("kernel ksize ks k", 3),
    ("stride dilation padding group", 1),
    ("pad idx index id axis", 0),
    ("vocab vocabulary ntoken alphabet token word embeddings", 32),
    ("max longest maxlen context position", 64),
    ("patch window tile cell bit", 4),
    ("img image resolution side height", 32),
    ("class label category classe", 5),
    ("head nhead layer nlayer depth block level stage expert scale factor ratio reduction", 2),
    ("expansion mult multiplier upscale repeat anchor step octave order rate radius shift", 2),
)
_TABLE = tuple((frozenset(names.split()), value) for names, value in _BY_WORD)
_WIDTHS = frozenset({"dim", "channel", "ch", "feature", "width", "hidden", "plane", "filter"})
_CONFIGS = frozenset(
    {"config", "cfg", "conf", "opt", "option", "args", "hparam", "param", "setting"}
)
_MODULES = frozenset({"backbone", "encoder", "decoder", "model", "module", "net", "fn", "inner"})
_ACTIVATIONS = frozenset({"act", "activation", "nonlinearity"})
_TEXTS = (
    (_ACTIVATIONS, "relu"),
    ({"norm"}, "batch"),
    ({"device"}, "cpu"),
    ({"reduction", "pool"}, "mean"),
)
_COUNTING = frozenset({"n", "num", "nb"})
_MOST_NESTING = 3


class MadeUpConfig(dict[str, Any]):
    """A configuration that answers any attribute or key with a value that suits its name."""

    def __init__(self, style: Style = STYLES[0]) -> None:
        super().__init__()
        self._style = style

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, _by_name(name, self._style))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self[name]

    def __bool__(self) -> bool:
        return True


def made_up(maker: Any, style: Style, nesting: int = 0) -> dict[str, Any]:
    """A keyword for each parameter with no default, and those that turn a download off."""
    hints = _type_hints(maker)
    arguments = {}
    for each in parameters_to_fill(maker):
        annotation = hints.get(each.name, each.annotation)
        if annotation in (each.empty, str):
            used = annotation_from_use(maker, each.name)
            annotation = (
                used if used and (annotation is not str or used is not list) else annotation
            )
        arguments[each.name] = _value(each.name, annotation, style, nesting)
    return arguments | without_downloads(maker)


def parameters_to_fill(maker: Any) -> list[inspect.Parameter]:
    """A constructor's parameters, following `*args, **kwargs` to the base class."""
    for owner in getattr(maker, "__mro__", ()):
        if owner is not nn.Module and "__init__" in vars(owner):
            constructor = owner.__init__.__get__(maker)
            kinds = {each.kind for each in parameters_of(constructor)}
            passes_on = kinds >= VARIADIC
            if (required := required_parameters(constructor)) or not passes_on:
                return required
    return []


def without_downloads(maker: Any) -> dict[str, Any]:
    return {
        each.name: False
        for each in parameters_of(maker)
        if "pretrained" in each.name and each.default is True
    }


def _type_hints(maker: Any) -> dict[str, Any]:
    try:
        return typing.get_type_hints(maker.__init__)
    except Exception:
        return {}


def _value(name: str, annotation: Any, style: Style, nesting: int) -> Any:
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Literal:
        return inner[0]
    if "Union" in str(origin):
        return _value(name, int if int in inner else inner[0], style, nesting)
    if re.search(r"list|tuple|Sequence|Iterable", str(origin)) or annotation in (list, tuple):
        count = len(inner) if origin is tuple and ... not in inner else 2
        return [_value(name, inner[0] if inner else int, style, nesting) for _ in range(count)]
    if annotation in (int, float, bool, str):
        return _plain(name, annotation, style)
    if annotation is torch.Tensor:
        return torch.rand(style.width)
    if annotation is type or origin in (type, collections.abc.Callable):
        return nn.ReLU if words(name) & _ACTIVATIONS else nn.Identity
    if annotation is argparse.Namespace and name.split("_")[-1] not in _MODULES:
        return MadeUpConfig(style)
    if annotation is nn.Module:
        return nn.Identity()
    is_own_class = inspect.isclass(annotation) and not origin and annotation.__module__ not in (
        "builtins", "inspect", "typing", "argparse", "types", "torch",
    )  # fmt: skip
    if is_own_class and issubclass(annotation, enum.Enum):
        return next(iter(annotation))
    if is_own_class and nesting < _MOST_NESTING:
        try:
            return annotation(**made_up(annotation, style, nesting + 1))
        except Exception:
            return _by_name(name, style)
    return _by_name(name, style)


def _plain(name: str, kind: type, style: Style) -> Any:
    value = _number(words(name), style)
    if kind is bool:
        return False
    if kind is str:
        known = (text for names, text in _TEXTS if names & words(name))
        return next(known, "nearest")
    if kind is float:
        return float(value) if isinstance(value, float) or value == 2 else 1.0
    return value if type(value) is int else 2


def _by_name(name: str, style: Style) -> Any:
    said = words(name)
    value = _number(said, style)
    if {"spatial", "dim"} <= said:
        return value
    if said & _CONFIGS and len(said) <= 3 and not said & _COUNTING:
        return MadeUpConfig(style)
    if said & _ACTIVATIONS:
        return nn.ReLU if said & {"layer", "cls"} or style.plurals_are_lists else nn.ReLU()
    if {"norm", "layer"} <= said and "eps" not in said:
        return nn.Identity
    if name.split("_")[-1] in _MODULES and not said & (_COUNTING | {"d", "dim"}):
        return nn.Identity()
    if name.split("_")[0] in SWITCHES - {"train"}:
        return False
    if name in ("mean", "std") and style.plurals_are_lists:
        return [0.5] * 3
    is_plural = name.endswith(("s", "list", "shape")) and not said & (_COUNTING | {"head", "class"})
    is_list = name.endswith(("sizes", "dims", "widths", "strides", "depths", "list", "scales"))
    is_list |= is_plural and style.plurals_are_lists and not name.startswith("out_")
    return [value, value] if is_list and type(value) is not bool else value


def _number(said: frozenset[str], style: Style) -> Any:
    if {"spatial", "dim"} <= said:
        return 2
    if {"block", "size"} <= said or said & {"len", "length"}:
        return 64
    if said & _WIDTHS and not said & {"dropout", "layer", "ratio", "mult", "act"}:
        return style.width
    return next((value for names, value in _TABLE if names & said), style.width)
