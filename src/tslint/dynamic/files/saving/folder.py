"""The folder of `--save`: tslint replaces a file there only if its own record vouches for it."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from tslint.dynamic.records.artifact import Unchecked

_INCIDENTAL = (".debug_pkl", "serialization_id")


class NameTakenError(Exception):
    """Another model was saved under this name in the meantime."""


def digest(path: Path) -> str:
    found = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            found.update(block)
    return found.hexdigest()


def _contents_digest(path: Path) -> str | None:
    """An archive's digest without its debug information, which holds the caller's stack."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        members = (m for m in archive.infolist() if not m.filename.endswith(_INCIDENTAL))
        listing = sorted((each.filename, each.file_size, each.CRC) for each in members)
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    return None


def record_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.json")


def free_place(folder: Path, stem: str, suffix: str, model: str) -> Path:
    """This model's earlier place, or else the first that is no other model's."""
    places = (folder / f"{stem}{f'_{n}' * (n > 1)}{suffix}" for n in count(1))
    return next(each for each in places if _record(each).get("model", model) == model)


def require_own(file: Path, names: Iterable[str]) -> None:
    """Raises `Unchecked` if saving `file` with these others would lose something."""
    record = _record(file)
    if os.path.lexists(record_path(file)) and not record:
        raise Unchecked(_in_the_way(record_path(file).name, "is not tslint's"))
    for name in names:
        path, written = file.parent / name, record.get("files", {}).get(name)
        contents = record.get("contents_sha256") if path == file else None
        if contents and contents == _contents_digest(path):
            continue  # Its script has made it again.
        if os.path.lexists(path) and (not path.is_file() or digest(path) != written):
            what = "has changed since tslint wrote it" if written else "is not tslint's"
            raise Unchecked(_in_the_way(name, what))


def _in_the_way(name: str, what: str) -> str:
    return f"{name} is there already, and {what}; move it away, or save to another folder"


def commit(file: Path, parts: Mapping[str, Path], record: dict[str, Any]) -> None:
    """Copies `parts` into the folder. None is in place until all are complete."""
    folder, earlier = file.parent, _record(file)
    if earlier.get("model", record["model"]) != record["model"]:
        raise NameTakenError
    require_own(file, parts)
    drafts = {name: folder / f".tslint-{os.urandom(6).hex()}.tmp" for name in (*parts, "")}
    try:
        for name, source in parts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            _flushed(shutil.copyfile(source, drafts[name]))
        record = {**record, "files": {name: digest(drafts[name]) for name in parts}}
        if file.name in parts and (contents := _contents_digest(drafts[file.name])):
            record["contents_sha256"] = contents
        folder.mkdir(parents=True, exist_ok=True)
        drafts[""].write_text(json.dumps(record, indent=2) + "\n", encoding="utf-8")
        _flushed(drafts[""])
        if not earlier:  # Children save side by side, so the first record claims the name.
            try:
                record_path(file).touch(exist_ok=False)
            except FileExistsError:
                raise NameTakenError from None
            drafts[""].replace(record_path(file))
        for name in parts:
            drafts[name].replace(folder / name)
        if earlier:
            drafts[""].replace(record_path(file))
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()


def _flushed(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _record(file: Path) -> dict[str, Any]:
    """The record beside the file, or an empty one unless tslint wrote it."""
    with suppress(OSError, ValueError):
        found = json.loads(record_path(file).read_bytes())
        if isinstance(found, dict) and "tslint" in found and isinstance(found.get("files"), dict):
            return found
    return {}
