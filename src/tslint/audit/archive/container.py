"""The zip file around a saved model, opened with no trust in it."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

MIB = 1 << 20
_MAX_EXPANSION = 100
_HARMLESS_SIZE = 64 * MIB
_MAX_READ = 256 * MIB
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OverflowError)

COPY_AGAIN = "copy or export the file again"
EXPORT_IT = "export the model with `torch.export.save` or `torch.onnx.export`, or lint its source"


class UnreadableArchiveError(Exception):
    """The file cannot be audited. The message continues a sentence that starts with its name."""

    def __init__(self, cause: str, cure: str = COPY_AGAIN) -> None:
        super().__init__(cause)
        self.cure = cure


def beyond_limits(what: str) -> UnreadableArchiveError:
    return UnreadableArchiveError(
        f"is beyond the limits: {what}", "do not load it unless you trust its source"
    )


class Container:
    """The members of an archive, named without the folder that torch puts them in."""

    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._budget = _MAX_READ
        self._members = {
            info.filename.split("/", 1)[-1]: info
            for info in archive.infolist()
            if not info.is_dir()
        }

    def __contains__(self, name: str) -> bool:
        return name in self._members

    def names(self, prefix: str = "", suffix: str = "") -> list[str]:
        return [name for name in self._members if name.startswith(prefix) and name.endswith(suffix)]

    def size(self, name: str) -> int:
        return self._members[name].file_size

    def read(self, name: str) -> bytes:
        info = self._members[name]
        self._budget -= info.file_size
        if self._budget < 0:
            raise beyond_limits(f"its code and metadata exceed {_MAX_READ // MIB} MiB")
        # Python inflates the other methods without a bound, and torch writes none of them.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise UnreadableArchiveError("uses a compression that torch does not read")
        try:
            with self._archive.open(info) as member:
                return member.read(info.file_size)
        except _ZIP_ERRORS as error:
            raise UnreadableArchiveError(f"is damaged: {error}") from error


@contextmanager
def open_container(path: Path) -> Iterator[Container]:
    try:
        if path.exists() and not path.is_file():
            raise UnreadableArchiveError("is not a regular file", EXPORT_IT)
        with _open_zip(path) as archive:
            stored = path.stat().st_size
            expanded = sum(info.file_size for info in archive.infolist())
            if expanded > max(_HARMLESS_SIZE, _MAX_EXPANSION * stored):
                raise beyond_limits(
                    f"its {stored:,} bytes expand to {expanded // MIB:,} MiB, as a zip bomb does"
                )
            yield Container(archive)
    except OSError as error:
        raise UnreadableArchiveError(f"cannot be read: {error.strerror or error}") from error


def _open_zip(path: Path) -> zipfile.ZipFile:
    try:
        return zipfile.ZipFile(path)
    except _ZIP_ERRORS as error:
        with path.open("rb") as file:
            raise _not_a_zip(file.read(64)) from error


def _not_a_zip(head: bytes) -> UnreadableArchiveError:
    if not head:
        return UnreadableArchiveError("is empty")
    if head.startswith(b"PK"):
        return UnreadableArchiveError("is truncated: its zip directory is missing or damaged")
    if head.startswith(b"version https://git-lfs"):
        return UnreadableArchiveError("is a Git LFS pointer, not the model", "run `git lfs pull`")
    if head.startswith(b"\x80") or head[8:10] == b'{"':
        return UnreadableArchiveError("is a checkpoint of weights, with no graph", EXPORT_IT)
    return UnreadableArchiveError("is not a PyTorch archive", EXPORT_IT)
