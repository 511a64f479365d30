"""Gives each parameter its value: the argument, the default, or what its annotation says."""

import re
from functools import lru_cache

import libcst as cst

from tslint.analysis.compiling import is_typed_elsewhere
from tslint.analysis.flow import expressions, iteration
from tslint.analysis.flow.state import Arguments, Frame
from tslint.analysis.shapes import Origin, Shape
from tslint.analysis.source.fragment import named_parameters, walk
from tslint.analysis.values import (
    FLOAT,
    PLAIN,
    UNKNOWN,
    Class,
    Device,
    External,
    Function,
    Maybe,
    Partial,
    Seq,
    Sizes,
    Table,
    Tensor,
    Value,
    any_size,
    constant_tensor,
    is_none,
    opaque_tensor,
    present,
)

_SEQUENCES = frozenset(("list", "tuple", "sequence", "iterable"))
_MAPPINGS = frozenset(("dict", "mapping", "ordereddict"))
_SCALARS = frozenset(("int", "float", "bool", "str", "dtype", "size", "callable", "literal"))
_GLUE = frozenset(("optional", "none", "union", "torch", "typing", "t", "th", "annotated"))


@lru_cache(maxsize=4096)
def _annotated_kind(annotation: cst.Annotation | None) -> tuple[str, bool]:
    """One of tensor, tensors, table, device, plain, other or "", and whether None is allowed."""
    if annotation is None:
        return "", False
    names = (n for n in walk(annotation) if type(n) is cst.Name or type(n) is cst.SimpleString)
    return _kind_named(tuple([name.value for name in names]))


@lru_cache(maxsize=1024)
def _kind_named(texts: tuple[str, ...]) -> tuple[str, bool]:
    words = [word.lower() for text in texts for word in re.findall(r"\w+", text)]
    optional = "optional" in words or "none" in words
    words = [word for word in words if word not in _GLUE]
    tensor = [word.endswith("tensor") for word in words]
    if not words or words == ["any"]:
        return "", optional
    if all(tensor):
        return "tensor", optional
    if any(tensor) and words[0] in _SEQUENCES | _MAPPINGS and len(words) <= 3:
        rest = all(word.endswith("tensor") or word == "str" for word in words[1:])
        return ("other" if not rest else "tensors" if words[0] in _SEQUENCES else "table"), optional
    if "device" in words:
        return "device", optional
    plain = set(words) <= _SCALARS | _SEQUENCES and not set(words) <= _SEQUENCES
    return "plain" if plain else "other", optional


def narrowed(value: Value, annotation: cst.Annotation | None) -> Value:
    """The value, with what an annotation adds to it."""
    if annotation is None:
        return value
    kind, optional = _annotated_kind(annotation)
    inner = present(value)
    if isinstance(inner, Tensor) and not inner.sure:
        if kind == "tensor":
            inner.sure = True
        elif kind == "plain":
            return PLAIN
        elif kind in ("tensors", "table"):
            held = _container(kind, opaque_tensor(sure=True))
            return Maybe(held) if optional else held
    elif value in (UNKNOWN, PLAIN, FLOAT):
        known: Value | None = None
        if kind == "tensor":
            known = opaque_tensor(sure=True) if value is UNKNOWN else constant_tensor()
        elif kind in ("tensors", "table") and value is UNKNOWN:
            known = _container(kind, opaque_tensor(sure=True))
        elif kind == "device":
            known = Device("chosen")
        if known is not None:
            return Maybe(known) if optional else known
    return value


def _container(kind: str, tensor: Tensor) -> Value:
    return Table({}, tensor) if kind == "table" else Seq([tensor], exact=False, kind="list")


def _named(parameters: cst.Parameters) -> list[cst.Param]:
    return [*parameters.posonly_params, *parameters.params]


def bind(frame: Frame, parameters: cst.Parameters, given: Arguments) -> None:
    positional, variables = _named(parameters), frame.variables
    keywords = dict(given.keywords)
    certain = given.args if given.star_at is None else given.args[: given.star_at]
    for index, parameter in enumerate(named_parameters(parameters)):
        name, by_position = parameter.name.value, index < len(positional)
        if by_position and index < len(certain):
            value = certain[index]
        elif name in keywords:
            value = keywords.pop(name)
        elif by_position and given.star_at is not None and parameter.default is None:
            spread = given.args[given.star_at]
            value = any_size(spread) if isinstance(spread, Sizes) else spread
        elif given.open_keywords or (by_position and given.star_at is not None):
            value = _any_setting(frame, parameter)
        else:
            value = expressions.evaluate(frame, parameter.default) if parameter.default else UNKNOWN
        variables[name] = narrowed(value, parameter.annotation)
    if isinstance(parameters.star_arg, cst.Param):
        extra = given.args[min(len(positional), len(certain)) :]
        variables[parameters.star_arg.name.value] = Seq(extra, exact=given.star_at is None)
    if parameters.star_kwarg:
        other = PLAIN if given.open_keywords else None
        table = Table(dict(keywords.items()), other, frame.run.branch)
        variables[parameters.star_kwarg.name.value] = table


def _any_setting(frame: Frame, parameter: cst.Param) -> Value:
    """A parameter that the caller may or may not set. Only a default layer is worth keeping."""
    if frame.in_forward:
        if parameter.default is None:
            return UNKNOWN
        return expressions.evaluate(frame, parameter.default) if _is_flag(parameter) else PLAIN
    if isinstance(parameter.default, cst.Name | cst.Attribute | cst.Call):
        default = expressions.evaluate(frame, parameter.default)
        if isinstance(default, Class | Function | Partial | External | Device):
            return default
    if isinstance(parameter.default, cst.SimpleString) and "cuda" in parameter.default.value:
        return Device("chosen")
    return PLAIN


def _is_flag(parameter: cst.Param) -> bool:
    return isinstance(parameter.default, cst.Name) and parameter.default.value in ("True", "False")


def model_inputs(frame: Frame, parameters: cst.Parameters, bound: list[Value]) -> Arguments:
    """Arguments for an entry point. An exporter passes tensors, so other defaults stand."""
    arguments = Arguments(list(bound))
    for parameter in [*_named(parameters)[len(bound) :], *parameters.kwonly_params]:
        value = _model_input(frame, parameter)
        if value is not None:
            arguments.keywords[parameter.name.value] = value
    if isinstance(parameters.star_arg, cst.Param) and len(_named(parameters)) <= len(bound):
        arguments.star_at = len(bound)
        arguments.args.append(Tensor(Shape(Origin.INPUT), sure=False))
    return arguments


def _model_input(frame: Frame, parameter: cst.Param) -> Value | None:
    kind, _ = _annotated_kind(parameter.annotation)
    optional = False
    if parameter.default is not None:
        default = expressions.evaluate(frame, parameter.default)
        optional = is_none(default)
        if not optional or kind == "device":
            return None
    if kind == "plain":
        return PLAIN
    if kind == "device":
        return Device("chosen")
    tensor = Tensor(Shape(Origin.INPUT), sure=kind in ("tensor", "tensors", "table"))
    if frame.activation.exporter == "script" and parameter.annotation is None:
        tensor.sure = not is_typed_elsewhere(frame.activation)  # The compiler takes it for one.
    tensor.polymorphic = kind == "other"
    value = _container(kind, tensor) if kind in ("tensors", "table") else tensor
    return Maybe(value) if optional else value


def spread(frame: Frame, node: cst.Arg, value: Value, into: Arguments) -> None:
    """Add the values of a `*` or `**` argument."""
    if node.star == "**":
        entries = value.entries if isinstance(value, Table) else {}
        into.keywords.update((str(key), item) for key, item in entries.items())
        into.open_keywords |= not isinstance(value, Table) or value.other is not None
        return
    lazy = isinstance(value, Sizes) and value.shape.rank is None
    sequence = iteration.elements(frame, node.value, value)
    if not sequence.exact and into.star_at is None:
        into.star_at = len(into.args)
    if sequence.exact:
        into.args += sequence.items
    else:
        into.args.append(value if lazy else iteration.any_element(sequence))
