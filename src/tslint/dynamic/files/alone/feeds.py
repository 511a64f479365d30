"""Makes up NumPy inputs for an ONNX file, from its own axes or from the declared ones."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np

from tslint.audit.ports import Port
from tslint.core.formulas import formula_of
from tslint.dynamic.files.alone.running import NoInputError
from tslint.dynamic.records.specs import DeclaredDim, InputSpec, NamedSizes, dimension_names

_FIRST_BATCHES = (2, 1)
_FIRST_LENGTHS = (8, 32, 3, 224, 256)
_MOST_ELEMENTS = 2**26


def matched(declared: Sequence[InputSpec], ports: Sequence[Port]) -> list[InputSpec]:
    """The declared specs, one for each input of the file, with its name as the keyword."""
    names = [port.name for port in ports]
    specs = [
        replace(s, keyword=s.keyword or name) for s, name in zip(declared, names, strict=False)
    ]
    if declared and (len(declared) != len(names) or {each.keyword for each in specs} != set(names)):
        raise NoInputError(f"it takes {', '.join(map(str, ports)) or 'no input'}")
    symbols = {axis for port in ports for axis in port.axes or () if isinstance(axis, str)}
    return specs or [_spec_of(port, symbols) for port in ports]


def _spec_of(port: Port, symbols: set[str]) -> InputSpec:
    if port.axes is None:
        raise NoInputError(f"the file gives no shape for `{port.name}`")
    axes = (f"{port.name}[{n}]" if axis is None else axis for n, axis in enumerate(port.axes))
    dims = (
        DeclaredDim(None, a) if isinstance(a, int) else DeclaredDim(_as_meant(a, symbols), None)
        for a in axes
    )
    return InputSpec(port.dtype, tuple(dims), port.name)


def _as_meant(axis: str, symbols: set[str]) -> str:
    """`batch-size` is one name. `total-past` is a subtraction, if both are axes of their own."""
    is_formula = symbols.issuperset(formula_of(axis).names)
    return axis if is_formula else re.sub(r"(?<=\w)-(?=\w)", "_", axis)


def array(spec: InputSpec, sizes: NamedSizes, random: np.random.Generator) -> Any:
    shape = spec.shape(sizes)
    if math.prod(shape) > _MOST_ELEMENTS:
        raise NoInputError(f"`{spec.keyword}` would be too large at {shape}")
    if spec.values is None and not spec.dtype.startswith("float"):
        values = np.ones(shape)  # A valid mask, length and index alike.
    else:
        low, high = spec.values or (0, 1)
        values = random.uniform(low, high, shape)
    try:
        return np.asarray(values).astype(spec.dtype)
    except TypeError:
        raise NoInputError(f"no {spec.dtype} can be made up for `{spec.keyword}`") from None


def first_sizes(specs: Sequence[InputSpec], known: NamedSizes) -> Iterator[dict[str, int]]:
    """Guesses at sizes that the file takes, small ones first."""
    leading, names = {spec.dims[0].name for spec in specs if spec.dims}, dimension_names(specs)
    images = (spec.dims for spec in specs if len(spec.dims) == 4)
    pairs = list(product(_FIRST_BATCHES, _FIRST_LENGTHS))
    if any(dim.name and dim.name in leading for spec in specs for dim in spec.dims[1:]):
        pairs += [(length, length) for length in _FIRST_LENGTHS]  # That name is no mere batch.
    for channels in ({}, {dims[1].name: 3 for dims in images}):
        for batch, length in pairs:
            usual = {name: batch if name in leading else length for name in names}
            yield {name: known.get(name, channels.get(name, usual[name])) for name in names}
