"""The folder of `--save`: tslint replaces a file there only if its own record vouches for it."""

import hashlib
import json
import os
import shutil
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from tslint.dynamic.files.saving.draft import Draft
from tslint.dynamic.files.saving.machine_paths import with_relative_paths
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.sandbox.signals import signals_deferred

_INCIDENTAL = (".debug_pkl", "serialization_id")


def digest(path: Path) -> str:
    found = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(2**20):
            found.update(block)
    return found.hexdigest()


def _contents_digest(path: Path) -> str | None:
    """An archive's digest without what depends on the stack of whoever made it."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        members = (m for m in archive.infolist() if not m.filename.endswith(_INCIDENTAL))
        listing = sorted((each.filename, each.file_size, each.CRC) for each in members)
        return hashlib.sha256(json.dumps(listing).encode()).hexdigest()
    return None


def record_path(file: Path) -> Path:
    return file.with_name(f"{file.name}.json")


def free_places(folder: Path, stem: str, suffix: str, model: str, start: Path) -> Iterator[Path]:
    """The places, in order, at which no other model was saved."""
    for number in count(1):
        place = folder / f"{stem}{f'_{number}' * (number > 1)}{suffix}"
        if not _is_anothers(place, model, start):
            yield place


def _is_anothers(file: Path, model: str, start: Path) -> bool:
    # An older record may name the model by an absolute path.
    return with_relative_paths(str(_record(file).get("model", model)), start) != model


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


def commit(draft: Draft) -> None:
    """Copies a draft into the folder. No file is in place until all are complete."""
    file, folder = draft.path, draft.path.parent
    places = [*(folder / name for name in draft.parts), record_path(file)]
    copies = {place: folder / f".tslint-{os.urandom(6).hex()}.tmp" for place in places}
    with signals_deferred():
        try:
            for place in places:
                place.parent.mkdir(parents=True, exist_ok=True)
            for name, source in draft.parts.items():
                _flushed(shutil.copyfile(source, copies[folder / name]))
            copies[record_path(file)].write_text(_record_text(draft), encoding="utf-8")
            _flushed(copies[record_path(file)])
            earlier = _record(file)
            if _is_anothers(file, draft.record["model"], Path.cwd()):
                raise Unchecked(_in_the_way(file.name, "is another model's"))
            require_own(file, draft.parts)
            # A first record goes first, so that no file is ever there without one that vouches.
            for place in places if earlier else reversed(places):
                copies[place].replace(place)
            _remove_old_example(draft, earlier)
        finally:
            for copy in copies.values():
                with suppress(OSError):
                    copy.unlink()


def _record_text(draft: Draft) -> str:
    record = {**draft.record, "files": {name: digest(each) for name, each in draft.parts.items()}}
    if (main := draft.parts.get(draft.path.name)) and (contents := _contents_digest(main)):
        record["contents_sha256"] = contents
    return json.dumps(record, indent=2) + "\n"


def _remove_old_example(draft: Draft, earlier: Mapping[str, Any]) -> None:
    """Removes the example of the script that was replaced, as it may be real data."""
    example = draft.path.with_name(f"{draft.path.name}.example")
    written = earlier.get("files", {}).get(example.name)
    with suppress(OSError):
        if draft.parts and example.name not in draft.parts and digest(example) == written:
            example.unlink()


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
