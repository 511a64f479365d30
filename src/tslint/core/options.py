"""Every setting's name and type. Files, flags and the Python API are all checked here."""

import math
import os
import re
from collections.abc import Callable, Mapping
from typing import Any

from tslint.core.errors import UsageError, suggestion
from tslint.core.size_ranges import parse_size_range
from tslint.core.targets import TARGETS, in_order

AUTO = "auto"
"""The target that stands for those which the project's own code calls, as no target does."""

Check = Callable[[object], Any]
Options = dict[str, Any]
"""Checked values, by the names that a settings file uses."""


def checked(
    table: object, checks: Mapping[str, Check], name: Callable[[str], str] = str
) -> Options:
    """The table's values in their normal form. An error calls each key by its `name`."""
    options = {}
    for key, value in _table(table).items():
        if key not in checks:
            advice = suggestion(key, checks, f"the keys are {', '.join(checks)}")
            raise UsageError(f"unknown key `{key}`; {advice}")
        options[key] = _within(f"`{name(key)}`", checks[key], value)
    return options


def _within(place: str, check: Check, value: object) -> Any:
    try:
        return check(value)
    except UsageError as error:
        raise UsageError(f"{place}: {error}") from None


def _expected(what: str, value: object) -> UsageError:
    shown = str(value).lower() if isinstance(value, bool) else repr(value)
    return UsageError(f"expected {what}, not {shown[:60]}")


def _table(value: object) -> dict[str, object]:
    if not isinstance(value, Mapping):
        raise _expected("a table", value)
    return {str(key): item for key, item in value.items()}


def _flag(value: object) -> bool:
    if not isinstance(value, bool):
        raise _expected("true or false", value)
    return value


def _text(value: object) -> str:
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(text, str) or not text.strip() or "\0" in text:
        raise _expected("some text in quotes", value)
    return text.strip()


def _texts(value: object) -> tuple[str, ...]:
    if isinstance(value, str):
        return (_text(value),)
    if not isinstance(value, list | tuple):
        raise _expected('a list such as ["a", "b"]', value)
    return tuple(map(_text, value))


def _names(value: object) -> tuple[str, ...]:
    names = _texts(value)
    for name in names:
        if not name.isidentifier():
            raise _expected('the bare name of a method, such as "encode"', name)
    return names


def _whole(least: int, most: int = 2**63 - 1) -> Check:
    def check(value: object) -> int:
        if isinstance(value, bool) or not isinstance(value, int) or value < least:
            raise _expected(f"a whole number of at least {least}", value)
        if value > most:
            raise _expected(f"a whole number of at most {most}", value)
        return value

    return check


def _seconds(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise _expected("a number of seconds above 0", value)
    return float(min(value, 10**6))  # Waiting for a process cannot take a much longer limit.


def _share(value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 < value < math.inf:
        raise _expected("a share of the largest output above 0, such as 0.02", value)
    return float(value)


def _targets(value: object) -> tuple[str, ...]:
    names = _texts(value)
    choices = f"choose from {', '.join(TARGETS)}, or {AUTO}"
    if not names:
        raise UsageError(f"no target; {choices}")
    if AUTO in names:
        if set(names) != {AUTO}:
            raise UsageError(f"give `{AUTO}` alone, or name every target")
        return (AUTO,)
    for name in names:
        if name not in TARGETS:
            advice = suggestion(name, (*TARGETS, AUTO), choices)
            raise UsageError(f"unknown target `{name}`; {advice}")
    return in_order(names)


def _version(value: object) -> tuple[int, ...]:
    # A TOML float is refused, because 1.10 would be read as 1.1.
    pattern = r"v?(\d{1,4}(?:\.\d{1,4}){0,2})(?:[.+a-z][\w.+]*)?"
    match = re.fullmatch(pattern, value.strip()) if isinstance(value, str) else None
    if match is None:
        raise _expected('a version in quotes, such as "2.4"', value)
    parts = tuple(map(int, match[1].split(".")))
    return parts if len(parts) > 1 else (*parts, 0)


def _device(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"cpu|cuda(:\d+)?", value):
        raise _expected("cpu, cuda or cuda:N", value)
    return value


def _each_value(check: Check) -> Check:
    return lambda table: {
        key: _within(f"`{key}`", check, value) for key, value in _table(table).items()
    }


def _bounds(value: object) -> Options:
    if not isinstance(value, str | Mapping):
        raise _expected('a range such as "64..1088:32", or whole numbers by min, max, step', value)
    table = parse_size_range(value) if isinstance(value, str) else value
    bounds = checked(table, {"min": _whole(0), "max": _whole(1), "step": _whole(1)})
    low, high, step = bounds.get("min", 0), bounds.get("max", math.inf), bounds.get("step", 1)
    if low > high:
        raise UsageError(f"`min` is above `max`; put the smaller first, as in {high}..{low}")
    if 0 < high - low < step:
        raise UsageError(
            f"a step of {step} leaves one size up to {high}; the order is MIN..MAX:STEP"
        )
    return bounds


_MODEL_CHECKS: dict[str, Check] = {
    "model": _text,
    "inputs": _texts,
    "examples": _text,
    "dims": _each_value(_bounds),
    "method": _text,
    "constants": _table,
    "artifact": _text,
}


def _model(value: object) -> Options:
    model = checked(value, _MODEL_CHECKS)
    if "model" not in model:
        raise UsageError('`model` is missing; add a line such as model = "models/unet.py:UNet"')
    if model.get("inputs") and "examples" in model:
        raise UsageError("give `inputs` or `examples`, not both")
    return model


def _models(value: object) -> tuple[Options, ...]:
    if not isinstance(value, list | tuple):
        raise UsageError("expected a list of tables; head each one with two pairs of brackets")
    return tuple(_within(f"entry {n}", _model, entry) for n, entry in enumerate(value, 1))


FILE_CHECKS: dict[str, Check] = {
    "target": _targets,
    "torch-version": _version,
    "select": _texts,
    "extend-select": _texts,
    "ignore": _texts,
    "per-file-ignores": _each_value(_texts),
    "exclude": _texts,
    "extend-exclude": _texts,
    "force-exclude": _flag,
    "respect-gitignore": _flag,
    "entry-points": _names,
    "python-path": _texts,
    "fixed-shapes": _flag,
    "fixed-device": _flag,
    "baseline": _text,
    "jobs": _whole(1),
    "cache": _flag,
    "models": _models,
    "device": _device,
    "simulate": _flag,
    "cure": _flag,
    "probes": _whole(0),
    "timeout": _seconds,
    "seed": _whole(0, 2**32 - 1),
    "optimize": _flag,
    "warmup": _flag,
    "onnx-opset": _whole(7),
    "onnx-legacy": _flag,
    "artifact": _text,
    "tolerance": _share,
}

RUN_CHECKS: dict[str, Check] = FILE_CHECKS | {
    "dynamic": _flag,
    "run": _text,
    "inputs": _texts,
    "dims": _each_value(_bounds),
    "save": _text,
    "against": _text,
}
"""For flags and the API. A file alone can never make tslint run the user's code."""
