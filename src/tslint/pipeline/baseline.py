"""The baseline: findings that a project has accepted, so that only new ones fail a run."""

import json
import os
import re
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path

from tslint.core.errors import UsageError
from tslint.core.files import display_path
from tslint.core.finding import Finding
from tslint.core.identity import Identity, identify, is_alike
from tslint.core.report import Report
from tslint.core.selection import UNREAD_FILE_CODES
from tslint.core.source import Sources
from tslint.core.writing import write_whole

FORMAT_VERSION = 1
DEFAULT_NAME = "tslint-baseline.json"

Entry = tuple[str, Identity]
_KEYS = ("path", *Identity._fields)
_LIBRARY = "<site-packages>/"


def read_baseline(file: Path) -> Counter[Entry]:
    name = display_path(file)
    match _document(file):
        case {"tslint-baseline": version} if version != FORMAT_VERSION:
            raise UsageError(
                f"{name} is a baseline of version {version!r}, and this tslint reads version "
                f"{FORMAT_VERSION}; upgrade tslint, or name another file with --write-baseline"
            )
        case {"tslint-baseline": _, "findings": list(rows)}:
            for number, row in enumerate(rows, 1):
                if missing := [key for key in _KEYS if not isinstance(row, dict) or key not in row]:
                    raise UsageError(
                        f"{name} is not a tslint baseline as it stands: entry {number} has no "
                        f"`{missing[0]}`; mend or remove that entry"
                    )
            return Counter(map(_entry, rows))
    raise UsageError(f"{name} is not a tslint baseline; name another file")


def _document(file: Path) -> object:
    name = display_path(file)
    try:
        return json.loads(file.read_bytes())
    except OSError as error:
        raise UsageError(
            f"cannot read the baseline {name}: {error.strerror}; --write-baseline creates one"
        ) from None
    except json.JSONDecodeError as error:
        raise UsageError(f"{name} {_json_fault(error)}") from None
    except UnicodeError as error:
        raise UsageError(f"{name} is not a tslint baseline: {error}; save it as UTF-8") from None
    except (ValueError, RecursionError):
        return None


def _json_fault(error: json.JSONDecodeError) -> str:
    if not error.doc.strip():
        return "is empty; --write-baseline fills it"
    line = error.doc.split("\n")[error.lineno - 1].strip()
    fault = f"{error.msg} at line {error.lineno}, column {error.colno}, in {line[:80]!a}"
    if "tslint-baseline" not in error.doc:
        return f"is not a tslint baseline, nor valid JSON: {fault}; name another file"
    if line.startswith("<<<<<<<"):
        return f"has a merge conflict at line {error.lineno}; keep the entries of both sides"
    return f"is not valid JSON: {fault}; mend it there, or restore the file from version control"


def without_baseline(report: Report, file: Path) -> Report:
    """Each entry hides one finding: first in its own function, then wherever that code went."""
    entries, sources = read_baseline(file), Sources()
    waiting = {
        index: _entry_of(finding, file, sources)
        for index, finding in enumerate(report.findings)
        if _can_be_accepted(finding)
    }
    hidden = set()
    for index, entry in waiting.items():
        if entries[entry] > 0:
            entries[entry] -= 1
            hidden.add(index)
    unused: dict[tuple[str, str], list[str]] = defaultdict(list)
    for place, identity in entries.elements():
        unused[place, identity.code].append(identity.text)
    for index, (place, identity) in waiting.items():
        texts = [] if index in hidden else unused[place, identity.code]
        alike = next((text for text in texts if is_alike(text, identity.text)), None)
        if alike is not None:
            texts.remove(alike)
            hidden.add(index)
    kept = tuple(each for index, each in enumerate(report.findings) if index not in hidden)
    return replace(report, findings=kept, baselined=report.baselined + len(hidden))


def check_replaceable(file: Path) -> None:
    """Only a baseline is ever overwritten."""
    if _has_content(file):
        read_baseline(file)


def write_baseline(report: Report, file: Path, linted: Iterable[Path], off: Container[str]) -> int:
    """Returns how many findings it now holds. Entries for other files and rules are kept."""
    sources = Sources()
    entries = [_entry_of(each, file, sources) for each in report.findings if _can_be_accepted(each)]
    if _has_content(file):
        seen = {_place(path, file) for path in linted} | {place for place, _ in entries}
        entries += [
            (place, identity)
            for place, identity in read_baseline(file).elements()
            if (place not in seen or identity.code in off)
            and (place.startswith(_LIBRARY) or (file.parent / place).exists())
        ]
    # One line for each finding, in a fixed order, keeps diffs and merges small.
    rows = [json.dumps({"path": place, **each._asdict()}) for place, each in sorted(entries)]
    body = ",".join(f"\n  {row}" for row in rows)
    text = f'{{"tslint-baseline": {FORMAT_VERSION}, "findings": [{body}\n]}}\n'
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text.encode())
    except OSError as error:
        raise UsageError(f"cannot write {display_path(file)}: {error.strerror}") from None
    return len(entries)


def _can_be_accepted(finding: Finding) -> bool:
    """Accepting that a file is unread would accept every later fault in it."""
    return finding.fails_run and finding.code not in UNREAD_FILE_CODES


def _has_content(file: Path) -> bool:
    return file.exists() and file.stat().st_size > 0


def _entry(row: dict[str, object]) -> Entry:
    return str(row["path"]), Identity(*(str(row[key]) for key in Identity._fields))


def _entry_of(finding: Finding, file: Path, sources: Sources) -> Entry:
    return _place(finding.span.path, file), identify(finding, sources)


def _place(path: Path, file: Path) -> str:
    """A spelling of the path that holds on another machine."""
    if library := re.search(r".*/(?:site|dist)-packages/(.*)", path.as_posix()):
        return _LIBRARY + library[1]
    try:
        return Path(os.path.relpath(path, file.parent.resolve())).as_posix()
    except ValueError:  # On another drive.
        return path.as_posix()
