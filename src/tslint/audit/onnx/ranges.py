"""The ranges that `torch.export` proved its graph for. The file keeps them; nothing checks them."""

import re
from dataclasses import dataclass

from tslint.audit.onnx.reader import OnnxModel, entries

_KEY = "pkg.torch.export.ExportedProgram.range_constraints"
_RANGE = re.compile(r"[{,] ?(s\d+): VR\[(\d{1,19}), (\d{1,19}|int_oo)\]")
_SYMBOL = re.compile(r"[^\W\d]\w*")


@dataclass(frozen=True)
class RecordedRange:
    symbol: str
    """The axis as the inputs spell it, or as torch did where a renamed one has no match."""
    low: int
    high: int | None
    is_named: bool
    """Whether the export call named the axis, and so may have bounded it too."""


def symbols_in(axis: object) -> list[str]:
    """The symbols in an axis, which may be an expression such as `2*half`."""
    return _SYMBOL.findall(axis) if isinstance(axis, str) else []


def recorded_ranges(model: OnnxModel) -> list[RecordedRange]:
    found = _RANGE.findall(entries(model.proto.graph.metadata_props).get(_KEY, ""))
    used = [s for port in model.inputs for axis in port.axes or () for s in symbols_in(axis)]
    recorded = [symbol for symbol, _, _ in found]
    # A renamed axis keeps its old symbol in the record, which is in the order of the inputs.
    old = [symbol for symbol in recorded if symbol not in used]
    new = [symbol for symbol in used if symbol not in recorded]
    names = next((each for each in (list(dict.fromkeys(new)), new) if len(each) == len(old)), old)
    renamed = dict(zip(old, names, strict=True))
    return [
        RecordedRange(
            renamed.get(symbol, symbol),
            int(low),
            int(high) if high.isdigit() else None,
            is_named=symbol in renamed,
        )
        for symbol, low, high in found
        if new or symbol in used
    ]
