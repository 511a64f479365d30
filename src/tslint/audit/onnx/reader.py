"""Opens an ONNX file with no trust in it, and without its external data."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import onnx
from google.protobuf.message import DecodeError

from tslint.audit.archive.container import UnreadableArchiveError
from tslint.audit.ports import AxisSize, Port

_EXPORT_IT = "name a file written by `torch.onnx.export` or `onnx.save`"
_LARGEST_MESSAGE = 2**31
_MOST_FIELDS = 100_000
_VARINT, _LENGTH_PREFIXED = 0, 2
_DTYPES = {"FLOAT": "float32", "DOUBLE": "float64"}
_PLACEHOLDER = re.compile(r"\W*|-\d+|None|null|unknown", re.I)
"""What converters write for every axis that they do not know. It ties no two together."""
_SIGNATURES = (
    (b"version https://git-lfs", "a Git LFS pointer, not the model", "run `git lfs pull`"),
    (b"PK\x03\x04", "a zip file, as torch writes, and not an ONNX model", _EXPORT_IT),
    (b"\x1f\x8b", "a gzip file, not an ONNX model", "unpack it"),
    (b"\x80", "a pickle, not an ONNX model", _EXPORT_IT),
    (b"<", "a web page or other markup, not an ONNX model", "download the file again"),
)


@dataclass(frozen=True, eq=False)
class OnnxModel:
    path: Path
    proto: onnx.ModelProto
    inputs: tuple[Port, ...]
    """What a caller must give: without the weights that older files list as inputs."""
    outputs: tuple[Port, ...]


def read_model(path: Path) -> OnnxModel:
    """Reads the file without its external data. Raises `UnreadableArchiveError`."""
    try:
        if path.exists() and not path.is_file():
            raise UnreadableArchiveError("is not a regular file", _EXPORT_IT)
        with path.open("rb") as file:
            _check_outline(file, path.stat().st_size)
            file.seek(0)
            proto = onnx.load_model_from_string(file.read())
    except OSError as error:
        raise UnreadableArchiveError(f"cannot be read: {error.strerror or error}") from error
    except DecodeError as error:
        raise UnreadableArchiveError("is damaged: it is not a valid ONNX model") from error
    if not proto.HasField("graph"):
        raise UnreadableArchiveError("is not an ONNX model, or is truncated: it has no graph")
    if not proto.opset_import and proto.ir_version >= 3:
        raise UnreadableArchiveError("is truncated: the ONNX model ends before its opsets")
    weights = {tensor.name for tensor in proto.graph.initializer}
    weights |= {sparse.values.name for sparse in proto.graph.sparse_initializer}
    inputs = (each for each in proto.graph.input if each.name not in weights)
    return OnnxModel(
        path, proto, tuple(map(port_of, inputs)), tuple(map(port_of, proto.graph.output))
    )


def port_of(value: onnx.ValueInfoProto) -> Port:
    name, kind = as_text(value.name), value.type.WhichOneof("value")
    if kind != "tensor_type":
        return Port(name, (kind or "unknown").removesuffix("_type"), None)
    tensor = value.type.tensor_type
    axes = tuple(map(_axis, tensor.shape.dim)) if tensor.HasField("shape") else None
    return Port(name, dtype_name(tensor.elem_type), axes)


def dtype_name(number: int) -> str:
    if number not in onnx.TensorProto.DataType.values():
        return "undefined"
    name: str = onnx.TensorProto.DataType.Name(number)
    return _DTYPES.get(name, name.lower())


def entries(pairs: Iterable[onnx.StringStringEntryProto]) -> dict[str, str]:
    return {as_text(pair.key): as_text(pair.value) for pair in pairs}


def as_text(field: str | bytes) -> str:
    """A string field as text. Protobuf hands over one that is not UTF-8 as bytes."""
    return field if isinstance(field, str) else field.decode(errors="replace")


def _axis(dim: onnx.TensorShapeProto.Dimension) -> AxisSize:
    if dim.HasField("dim_value"):
        return dim.dim_value if dim.dim_value >= 0 else None
    name = as_text(dim.dim_param)
    return None if _PLACEHOLDER.fullmatch(name) else name


def _check_outline(file: BinaryIO, size: int) -> None:
    """Step over the outermost fields, so that a cut or foreign file is refused unread."""
    head = file.read(32)
    if not head:
        raise UnreadableArchiveError("is empty, and so not an ONNX model")
    for signature, what, cure in _SIGNATURES:
        if head.startswith(signature):
            raise UnreadableArchiveError(f"is {what}", cure)
    try:
        _step_over_fields(file, size)
    except UnreadableArchiveError:
        # Nearly every writer starts with this field, so only then is the file a damaged model.
        if head[0] == onnx.ModelProto.IR_VERSION_FIELD_NUMBER << 3:
            raise
        raise UnreadableArchiveError("is not an ONNX model", _EXPORT_IT) from None


def _step_over_fields(file: BinaryIO, size: int) -> None:
    end = file.seek(0)
    for _ in range(_MOST_FIELDS):
        number, wire_type = divmod(_varint(file), 8)
        if not number or wire_type not in (_VARINT, _LENGTH_PREFIXED):
            raise UnreadableArchiveError(f"is damaged at byte {end:,}, or is not an ONNX model")
        value = _varint(file)
        end = file.tell() + (value if wire_type == _LENGTH_PREFIXED else 0)
        if end > size:
            raise UnreadableArchiveError(
                f"is truncated: the ONNX model needs at least {end:,} bytes, and has {size:,}"
            )
        if end > _LARGEST_MESSAGE:
            raise UnreadableArchiveError(
                "is over 2 GiB, which no ONNX file may be", "save its weights as external data"
            )
        if file.seek(end) == size:
            return
    raise UnreadableArchiveError("is not an ONNX model", _EXPORT_IT)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        if not (byte := file.read(1)):
            raise UnreadableArchiveError("is truncated: the ONNX model ends within a field")
        value |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return value
    raise UnreadableArchiveError("is damaged, or is not an ONNX model")
