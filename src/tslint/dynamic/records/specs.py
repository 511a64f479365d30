"""Parsers for the input specs and model references of the settings. Imports no torch."""

import ast
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tslint.core import nests
from tslint.core.errors import UsageError, suggestion
from tslint.core.formulas import formula_of, parse_formula, solved
from tslint.core.report import Report
from tslint.core.settings import DimBounds, ModelSettings, Settings
from tslint.dynamic.records.subject import MaskSpec

NamedSizes = Mapping[str, int]
"""A size for each dimension's name."""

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
    "short": "int16",
    "byte": "uint8",
    "boolean": "bool",
    "cfloat": "complex64",
    "cdouble": "complex128",
}
_SHORT_KINDS = {"f": "float", "fp": "float", "bf": "bfloat", "i": "int", "u": "uint"}
_ANY_SIZE = re.compile(r"(?i:none|null|any|dyn|dynamic|unknown|unk)|-1|[?*_]")
"""What other tools write for an axis that varies by itself."""
_FORM = "[keyword=]dtype[dims] [in low..high], such as 'float32[batch,3,height=224,width=224]'"
_STEP = re.compile(r"""\.(\w+)|\[([0-9]{1,4})\]|\[(?:'([^']*)'|"([^"]*)")\]""")
_INPUT = re.compile(
    rf"(?:(?P<keyword>[^\W\d]\w*)(?P<path>(?:{_STEP.pattern})*)\s*=\s*)?"
    r"(?P<dtype>[\w.]+)\s*\[(?P<dims>[^\[\]]*)\](?P<rest>.*)",
    re.DOTALL,
)
_MASK = re.compile(r"as\s+(?:(padding|additive)\s+)?mask(?:\s+padded\s+(left|right))?")
_DIM = re.compile(r"(?P<fixed>[0-9]{1,18})|(?P<name>[^\W\d]\w*)(?:\s*=\s*(?P<size>[0-9]{1,18}))?")
_DIM_WITH_RANGE = re.compile(
    r"(?:(?P<name>[^\W\d]\w*)\s*=\s*)?(?P<low>[0-9]+)\s*(?:\.{2,}|[:-])\s*(?P<high>[0-9]+)"
)
_RANGE = re.compile(r"in\s+(?P<low>\S+?)\s*\.\.\s*(?P<high>\S+)")
_REFERENCE = re.compile(r"(?P<place>(?:[A-Za-z]:[\\/])?[^:]+):(?P<expression>.+)", re.DOTALL)


@dataclass(frozen=True)
class DeclaredDim:
    """One axis of an input spec. With no name it is fixed; with no size, tslint picks one."""

    name: str | None
    """A name, or a formula of names such as `past+cur`."""
    size: int | None


@dataclass(frozen=True)
class InputSpec:
    dtype: str
    dims: tuple[DeclaredDim, ...]
    keyword: str | None = None
    values: tuple[float, float] | None = None
    """The lowest value, and the bound that the values stay below."""
    path: tuple[str | int, ...] = ()
    """The keys and indices that lead to the tensor within the keyword's dicts and lists."""
    mask: MaskSpec | None = None

    def shape(self, sizes: Mapping[str, int]) -> list[int]:
        """The tensor's shape when the named dimensions have these sizes."""
        own = (formula_of(dim.name).at(sizes) if dim.name else dim.size for dim in self.dims)
        return [max(size or 0, 0) for size in own]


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
        dims = tuple(_dim(part, axis) for axis, part in enumerate(_axes_in(text)))
        rest = match["rest"].strip()
        mask = _mask(rest, dtype, len(dims)) if rest.startswith("as") else None
        values = None if mask else _values(rest, dtype)
        return InputSpec(dtype, dims, match["keyword"], values, _path(match["path"] or ""), mask)
    except UsageError as error:
        raise UsageError(f"bad input {text!r}: {error}") from None


def parse_inputs(texts: Iterable[str]) -> tuple[InputSpec, ...]:
    """Parse the input specs of one call, check that they agree, and sort them in tensor order."""
    specs: list[InputSpec] = []
    sizes: dict[str, int] = {}
    with_unnamed = []
    for text in texts:
        spec = parse_input(text)
        with_unnamed += [text] * any(map(_is_unnamed, _axes_in(text)))
        if len(with_unnamed) > 1:
            raise UsageError(
                f"bad input {text!r}: it and {with_unnamed[0]!r} have axes with no name, which "
                "does not tell which vary together; name them, as in 'int64[batch,length]'"
            )
        if specs and specs[-1].keyword and not spec.keyword:
            raise UsageError(f"bad input {text!r}: it follows a keyword input, so name it too")
        if clash := next(filter(None, (_clash(spec, earlier) for earlier in specs)), None):
            raise UsageError(f"bad input {text!r}: {clash}")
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
    _require_solvable(specs)
    return tuple(specs[index] for index in nests.leaves(arranged(specs, range(len(specs)))))


def arranged(specs: Sequence[InputSpec], items: Sequence[Any]) -> tuple[list[Any], dict[str, Any]]:
    """The arguments and keywords of a call, with one item in the place of each spec."""
    pairs = list(zip(specs, items, strict=True))
    keywords: dict[str, Any] = {}
    for spec, item in pairs:
        if spec.keyword:
            *steps, last = spec.keyword, *spec.path
            holder: dict[Any, Any] = keywords
            for step in steps:
                holder = holder.setdefault(step, {})
            holder[last] = item
    named = {keyword: _with_lists(value, keyword) for keyword, value in keywords.items()}
    return [item for spec, item in pairs if not spec.keyword], named


def _with_lists(value: Any, keyword: str) -> Any:
    if not isinstance(value, dict):
        return value
    if isinstance(next(iter(value)), str):
        return {key: _with_lists(item, keyword) for key, item in value.items()}
    if missing := set(range(len(value))) - value.keys():
        raise UsageError(f"bad input: a list in `{keyword}` lacks item {min(missing)}; give it too")
    return [_with_lists(value[index], keyword) for index in range(len(value))]


def _clash(spec: InputSpec, earlier: InputSpec) -> str | None:
    if not spec.keyword or spec.keyword != earlier.keyword:
        return None
    for own, other in zip(spec.path, earlier.path, strict=False):
        if type(own) is not type(other):
            return f"`{spec.keyword}` has a list and a dict in one place; make them agree"
        if own != other:
            return None
    return f"`{spec.keyword}` is given twice; drop one"


def _require_solvable(specs: Sequence[InputSpec]) -> None:
    """Refuse a name whose size the shapes do not determine, as guards and reports need it."""
    formulas = [formula_of(dim.name) for spec in specs for dim in spec.dims if dim.name]
    sizes = dict.fromkeys(dimension_names(specs), 2**10)
    found = solved((formula, formula.at(sizes)) for formula in formulas)
    for formula in formulas:
        if unknown := [name for name in formula.names if not 0 < found.get(name, 0) <= sizes[name]]:
            raise UsageError(
                f"bad input: the shapes do not tell the size of `{unknown[0]}` in "
                f"`{formula.text}`; give it an axis of its own, or write one name for that axis"
            )


def dimension_names(specs: Sequence[InputSpec]) -> list[str]:
    texts = (dim.name for spec in specs for dim in spec.dims if dim.name)
    return sorted({name for text in texts for name in formula_of(text).names})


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
    if (specs := parse_inputs(model.inputs)) or not model.artifact:  # A file names axes too.
        validate_bounds(specs, model.dims, f"{model.model}: ")


def validate_bounds(
    specs: Sequence[InputSpec], dims: Mapping[str, DimBounds], owner: str = ""
) -> None:
    """Refuse bounds that fit no dimension. A label such as `x.shape[2]` is left for the run."""
    names, sizes = dimension_names(specs), given_sizes(specs)
    for name, bounds in dims.items():
        if name not in names and (specs or ".shape[" not in name):
            raise UsageError(owner + _unknown_dimension(name, names))
        if name in sizes and not bounds.allows(sizes[name], sizes[name]):
            raise UsageError(
                f"{owner}`{name}={sizes[name]}` lies outside the sizes that its `dims` bounds "
                f"allow, of which the nearest is {bounds.nearest(sizes[name], sizes[name])}; "
                "change the size or the bounds"
            )


def idle_bounds(settings: Settings, report: Report) -> list[str]:
    """An error for each name in `dims` that no model turned out to have."""
    ranges = [model.valid_for for model in report.models]
    if not ranges or None in ranges:
        return []
    known = list(dict.fromkeys(dim.name for each in ranges if each for dim in each.dims))
    names = (*settings.dims, *(name for model in settings.models for name in model.dims))
    return [_unknown_dimension(name, known) for name in dict.fromkeys(names) if name not in known]


def _unknown_dimension(name: str, known: Sequence[str]) -> str:
    listed = ", ".join(f"`{each}`" for each in known)
    naming = "name an axis so in `inputs` (`--input`), or bound one such as `x.shape[2]`"
    advice = suggestion(name, known, f"those that vary are {listed}" if known else naming)
    return f"`dims` (`--dim`) bounds `{name}`, which is no dimension of the inputs; {advice}"


def _dtype(text: str) -> str:
    name = re.sub(r"^(torch|np|numpy)\.", "", text.lower())
    name = re.sub(r"^[a-z]+(?=[0-9])", lambda kind: _SHORT_KINDS.get(kind[0], kind[0]), name)
    name = _ALIASES.get(name, name)
    known = [*FLOATS, *INTEGERS]
    if name not in known:
        advice = suggestion(name, known, f"use one of {', '.join(known)}")
        raise UsageError(f"`{text}` is not a dtype; {advice}")
    return name


def _axes_in(text: str) -> list[str]:
    match = _INPUT.fullmatch(text.strip())
    dims = match["dims"].strip() if match else ""
    return [part.strip() for part in dims.removesuffix(",").split(",")] if dims else []


def _is_unnamed(axis: str) -> bool:
    return _ANY_SIZE.fullmatch(axis.partition("=")[0].strip()) is not None


def _dim(text: str, axis: int) -> DeclaredDim:
    if _is_unnamed(text):
        text = "".join((f"axis{axis}", *text.partition("=")[1:]))
    if ranged := _DIM_WITH_RANGE.fullmatch(text):
        name = ranged["name"] or "size"
        raise UsageError(
            f"`{text}` is not a dimension; write `{name}` here, and give its range in `dims`, "
            f"as in `--dim {name}={ranged['low']}..{ranged['high']}`"
        )
    match = _DIM.fullmatch(text)
    if not match:
        if formula := parse_formula(text):
            return DeclaredDim(formula.text, None)
        raise UsageError(
            f"`{text}` is not a dimension; write a number (fixed), a name (varies), name=number, "
            "or names joined by +, -, * and // number, such as past+cur or height//2"
        )
    size = match["fixed"] or match["size"]
    return DeclaredDim(match["name"], int(size) if size else None)


def _path(text: str) -> tuple[str | int, ...]:
    return tuple(
        int(step[2]) if step[2] else "".join(step.groups("")) for step in _STEP.finditer(text)
    )


def _mask(text: str, dtype: str, rank: int) -> MaskSpec:
    match: Any = _MASK.fullmatch(text)
    if not match:
        raise UsageError(
            f"`{text}` is not a kind of mask; write `as mask`, `as padding mask` or "
            "`as additive mask`, and after it `padded left` or `padded right` if only one occurs"
        )
    if not rank:
        raise UsageError("a mask needs an axis to be padded along")
    if match[1] == "additive" and "float" not in dtype:
        raise UsageError(f"an additive mask holds floats, not {dtype}")
    return MaskSpec(match[1] or "tokens", match[2])


def _values(text: str, dtype: str) -> tuple[float, float] | None:
    if not text:
        return None
    match = _RANGE.fullmatch(text)
    if not match:
        raise UsageError(
            f"`{text}` is not a range such as `in 0..10`; give each input on its own, as {_FORM}"
        )
    if "..." in text:  # `0...5` could end at 5 or at .5.
        plain = re.sub(r"\.{3,}", "..", text)
        raise UsageError(
            f"`{text}` can be read in two ways; write two dots between whole numbers or "
            f"decimals, as in `{plain}` or `in 0.0..0.5`"
        )
    number = int if dtype in INTEGERS else float
    try:
        low, high = number(match["low"]), number(match["high"])
    except ValueError:
        kind = "whole numbers" if dtype in INTEGERS else "numbers"
        raise UsageError(f"the bounds of {dtype} values must be {kind}") from None
    if low > high:
        raise UsageError(f"put the smaller end first, as in `in {match['high']}..{match['low']}`")
    if not low < high:
        raise UsageError("the range is empty; `high` is excluded, so it must exceed `low`")
    least, most = INTEGERS.get(dtype, (-1e308, 1e308))
    if low < least or high > most:
        raise UsageError(f"{dtype} cannot hold that range; keep it within {least}..{most}")
    return low, high
