"""The weights that a model keeps in other files. Those are measured, and never opened."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import onnx

from tslint.audit.onnx.nodes import all_tensors
from tslint.audit.onnx.reader import OnnxModel, dtype_name, entries

_SHIP_TOGETHER = "copy the data file with the model, under that name, or export again"
_KEEP_WITHIN = "put the data itself in the model's folder, under a relative name"
_PACKED_BITS = {
    "int2": 2,
    "uint2": 2,
    "int4": 4,
    "uint4": 4,
    "float4e2m1": 4,
    "float6e2m3": 6,
    "float6e3m2": 6,
}


@dataclass(frozen=True)
class DataFile:
    location: str
    """As the model spells it."""
    path: Path | None
    """The file's path. None where it lies outside the model's folder."""
    fault: str | None = None
    """Continues a sentence that starts with the location."""
    cure: str = _SHIP_TOGETHER


def is_external(tensor: onnx.TensorProto) -> bool:
    return tensor.data_location == onnx.TensorProto.EXTERNAL


def data_files(model: OnnxModel) -> list[DataFile]:
    """The model's data files. A runtime may be given it only if none has a fault."""
    by_location: dict[str, list[onnx.TensorProto]] = {}
    for tensor in filter(is_external, all_tensors(model.proto)):
        location = entries(tensor.external_data).get("location", "")
        by_location.setdefault(location, []).append(tensor)
    return [_data_file(model.path, location, tensors) for location, tensors in by_location.items()]


def _data_file(model: Path, location: str, tensors: Sequence[onnx.TensorProto]) -> DataFile:
    if not location or "\0" in location:
        return DataFile(location, None, "is no file name", "export the model again")
    spelt = PureWindowsPath(location)  # It knows both kinds of separator, and drives.
    if spelt.anchor or os.path.normpath(spelt.as_posix()).split(os.sep)[0] == os.pardir:  # noqa: PTH206
        return DataFile(location, None, "lies outside the model's folder", _KEEP_WITHIN)
    path = Path(os.path.realpath(model.parent / location))
    # A download cache links the model and its data alike into one folder of its own.
    if not any(map(path.is_relative_to, (model.parent.resolve(), model.resolve().parent))):
        return DataFile(location, None, "is a link out of the model's folder", _KEEP_WITHIN)
    try:
        size = path.stat().st_size
    except FileNotFoundError:
        return DataFile(location, path, "is missing")
    except OSError as error:
        return DataFile(location, path, f"cannot be read: {error.strerror}")
    if not path.is_file():
        return DataFile(location, path, "is not a regular file")
    try:
        needed = max(_ends(tensors))
    except ValueError:
        fault = "has an offset or a length that does not fit its tensor"
        return DataFile(location, path, fault, "export the model again")
    if size < needed:
        return DataFile(location, path, f"is too short: it has {size:,} of {needed:,} bytes")
    return DataFile(location, path)


def _ends(tensors: Sequence[onnx.TensorProto]) -> Iterator[int]:
    for tensor in tensors:
        said, size = entries(tensor.external_data), byte_size(tensor)
        offset, length = int(said.get("offset", 0)), int(said.get("length", 0))
        if min(offset, length) < 0 or (length and size and length != size):
            raise ValueError(tensor.name)
        yield offset + (length or size)


def byte_size(tensor: onnx.TensorProto) -> int:
    """A tensor's size in bytes, and 0 for a dtype that this version of onnx does not know."""
    name = dtype_name(tensor.data_type)
    if name == "undefined":
        return 0
    bits = (
        _PACKED_BITS.get(name)
        or 8 * onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    )
    return -(-math.prod(tensor.dims) * bits // 8)
