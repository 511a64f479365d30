"""The two small languages of the settings: inputs and model references. No torch here."""

import ast
import difflib
import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from tslint.core.errors import UsageError
from tslint.core.settings import ModelSettings

FLOATS = ("float32", "float16", "bfloat16", "float64", "complex64", "complex128")
INTEGERS = {
    "int64": (-(2**63), 2**63 - 1),
    "int32": (-(2**31), 2**31),
    "int16": (-(2**15), 2**15),
    "int8": (-128, 128),
    "uint8": (0, 256),
    "bool": (0, 2),
}
_ALIASES = {
    "float": "float32",
    "half": "float16",
    "double": "float64",
    "long": "int64",
    "int": "int32",
}
_FORM = "[keyword=]dtype[dims] [in low..high], such as 'float32[batch,3,height=224,width=224]'"
_INPUT = re.compile(
    r"(?:(?P<keyword>[^\W\d]\w*)\s*=\s*)?(?P<dtype>[\w.]+)\s*\[(?P<dims>[^\[\]]*)\](?P<rest>.*)",
    re.DOTALL,
)
_DIM = re.compile(r"(?P<fixed>[0-9]{1,18})|(?P<name>[^\W\d]\w*)(?:\s*=\s*(?P<size>[0-9]{1,18}))?")
_RANGE = re.compile(r"in\s+(?P<low>\S+?)\s*\.\.\s*(?P<high>\S+)")
_REFERENCE = re.compile(r"(?P<place>(?:[A-Za-z]:[\\/])?[^:]+):(?P<expression>.+)", re.DOTALL)


@dataclass(frozen=True)
class DeclaredDim:
    """Without a name it is fixed. Without a size, tslint chooses the traced one."""

    name: str | None
    size: int | None


@dataclass(frozen=True)
class InputSpec:
    dtype: str
    dims: tuple[DeclaredDim, ...]
    keyword: str | None = None
    values: tuple[float, float] | None = None
    """The lowest value, and the bound that the values stay below."""


@dataclass(frozen=True)
class Reference:
    """`place:expression`, where the place is a file or a module."""

    place: str
    expression: str

    @property
    def is_file(self) -> bool:
        return self.place.endswith((".py", ".ipynb")) or "/" in self.place or "\\" in self.place


def parse_input(text: str) -> InputSpec:
    try:
        match = _INPUT.fullmatch(text.strip())
        if not match:
            raise UsageError(f"write it as {_FORM}")
        dtype = _dtype(match["dtype"])
        parts = match["dims"].strip().removesuffix(",").split(",") if match["dims"].strip() else []
        dims = tuple(_dim(part.strip()) for part in parts)
        return InputSpec(dtype, dims, match["keyword"], _values(match["rest"].strip(), dtype))
    except UsageError as error:
        raise UsageError(f"bad input {text!r}: {error}") from None


def parse_inputs(texts: Iterable[str]) -> tuple[InputSpec, ...]:
    """The inputs of one call, which must agree with each other."""
    specs: list[InputSpec] = []
    sizes: dict[str, int] = {}
    for text in texts:
        spec = parse_input(text)
        keywords = [earlier.keyword for earlier in specs if earlier.keyword]
        if spec.keyword in keywords:
            raise UsageError(f"bad input {text!r}: `{spec.keyword}` is given twice; drop one")
        if keywords and not spec.keyword:
            raise UsageError(f"bad input {text!r}: it follows a keyword input, so name it too")
        for dim in spec.dims:
            if (
                dim.name
                and dim.size is not None
                and sizes.setdefault(dim.name, dim.size) != dim.size
            ):
                raise UsageError(
                    f"bad input {text!r}: `{dim.name}` is both {sizes[dim.name]} and {dim.size}; "
                    "dimensions that differ need different names"
                )
        specs.append(spec)
    return tuple(specs)


def given_sizes(specs: Sequence[InputSpec]) -> dict[str, int]:
    dims = (dim for spec in specs for dim in spec.dims)
    return {dim.name: dim.size for dim in dims if dim.name and dim.size is not None}


def parse_reference(text: str, what: str = "model") -> Reference:
    match = _REFERENCE.fullmatch(text.strip())
    if not match:
        sample = "models/net.py:Net" if what == "model" else "models/net.py:inputs"
        raise UsageError(
            f"bad {what} {text!r}: write a file or a module, a colon, and an expression in it, "
            f"such as '{sample}'"
        )
    reference = Reference(match["place"].strip(), match["expression"].strip())
    try:
        ast.parse(reference.expression, mode="eval")
    except (SyntaxError, ValueError):
        raise UsageError(
            f"bad {what} {text!r}: `{reference.expression}` is not a Python expression"
        ) from None
    return reference


def model_file(model: ModelSettings) -> Path | None:
    """The model's own file, where it can be told without importing anything."""
    reference = parse_reference(model.model)
    stem = reference.place.replace(".", "/")
    names = [reference.place] if reference.is_file else [f"{stem}.py", f"{stem}/__init__.py"]
    paths = (model.root / name for name in names)
    return next((path.resolve() for path in paths if path.is_file()), None)


def validate(model: ModelSettings) -> None:
    """Refuse settings that cannot be right, before anything slow starts."""
    parse_reference(model.model)
    if model.examples:
        parse_reference(model.examples, "examples")
    specs = parse_inputs(model.inputs)
    names = sorted({dim.name for spec in specs for dim in spec.dims if dim.name})
    sizes = given_sizes(specs)
    for name, bounds in model.dims.items():
        if name not in names:
            raise UsageError(
                f"{model.model}: `dims` bounds `{name}`, which no entry of `inputs` names"
                + _suggestion(name, names)
            )
        low, high = bounds.min or 0, math.inf if bounds.max is None else bounds.max
        if not low <= sizes.get(name, low) <= high:
            raise UsageError(
                f"{model.model}: `{name}={sizes.get(name, low)}` lies outside its `dims` bounds; "
                "change the size or the bounds"
            )


def _dtype(text: str) -> str:
    name = text.removeprefix("torch.")
    name = _ALIASES.get(name, name)
    known = [*FLOATS, *INTEGERS]
    if name not in known:
        advice = _suggestion(name, known) or f"; use one of {', '.join(known)}"
        raise UsageError(f"`{text}` is not a dtype{advice}")
    return name


def _dim(text: str) -> DeclaredDim:
    match = _DIM.fullmatch(text)
    if not match:
        raise UsageError(
            f"`{text}` is not a dimension; write a number (fixed), a name (varies) or name=number"
        )
    size = match["fixed"] or match["size"]
    return DeclaredDim(match["name"], int(size) if size else None)


def _values(text: str, dtype: str) -> tuple[float, float] | None:
    if not text:
        return None
    match = _RANGE.fullmatch(text)
    if not match:
        raise UsageError(
            f"`{text}` is not a range such as `in 0..10`; give each input on its own, as {_FORM}"
        )
    number = int if dtype in INTEGERS else float
    try:
        low, high = number(match["low"]), number(match["high"])
    except ValueError:
        kind = "whole numbers" if dtype in INTEGERS else "numbers"
        raise UsageError(f"the bounds of {dtype} values must be {kind}") from None
    if not low < high:
        raise UsageError("the range is empty; `high` is excluded, so it must exceed `low`")
    least, most = INTEGERS.get(dtype, (-1e308, 1e308))
    if low < least or high > most:
        raise UsageError(f"{dtype} cannot hold that range; keep it within {least}..{most}")
    return low, high


def _suggestion(word: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(word, known, n=1)
    return f"; did you mean `{close[0]}`?" if close else ""
