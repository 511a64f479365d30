"""The default targets: the exporters that a project's own code calls.

The whole project is read as it is saved, whichever of its files are linted, so that a hook, an
editor and a run over everything agree.
"""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tslint.core.configuration import Configuration
from tslint.core.errors import UsageError
from tslint.core.files import PYTHON_SUFFIXES, walk
from tslint.core.settings import Settings
from tslint.core.source import MAX_NOTEBOOK_BYTES, UnreadableSourceError, decode_source
from tslint.core.targets import NEW_ONNX_BY_DEFAULT, TARGETS, in_order
from tslint.static.cache import Store
from tslint.static.exporter_calls import ExporterCall, exporter_calls, possible_calls
from tslint.static.importers import project_roots, repository_of


def with_own_targets(
    settings: Settings, files: Collection[Path], configuration: Configuration
) -> tuple[Settings, tuple[str, ...]]:
    """The settings with their targets chosen, and what the user should know about the choice.

    With no files, the project is that of the settings.
    """
    if settings.target_choice == "named" or _is_decided_by_the_run(settings):
        return settings, ()
    roots = set(project_roots(files or [settings.root.resolve() / "any.py"], settings))
    # A hook runs at the top of the repository, and a run from within must agree with it.
    roots |= {repository_of(root) for root in roots if not configuration.starts_project(root)}
    calls = {call for root in roots for call in _calls_under(root, settings, configuration)}
    if not calls:
        fallback = "target `auto` found no call to an exporter, and fell back on trace"
        return settings, (fallback,) * (settings.target_choice == "auto")
    is_new = (settings.torch_version or NEW_ONNX_BY_DEFAULT) >= NEW_ONNX_BY_DEFAULT
    onnx = [call for call in calls if TARGETS[call.target].capture == "onnx"]
    kinds = {is_new if call.dynamo is None else call.dynamo for call in onnx}
    legacy = settings.onnx_legacy or kinds == {False}
    settings = replace(settings, targets=in_order(c.target for c in calls), onnx_legacy=legacy)
    if len(kinds) > 1 and not legacy:
        return settings, ("not checked: the legacy ONNX exporter, also called; add --onnx-legacy",)
    return settings, ("ONNX was checked with the legacy exporter",) * (legacy and bool(onnx))


def _is_decided_by_the_run(settings: Settings) -> bool:
    """A script shows its exporters when it runs, and a file has its own target."""
    models = settings.models
    has_files = settings.artifact or (models and all(model.artifact for model in models))
    is_decided = settings.dynamic and (settings.run is not None or bool(has_files))
    return is_decided and settings.target_choice == "default"


def _calls_under(root: Path, settings: Settings, configuration: Configuration) -> set[ExporterCall]:
    """A file is read again only when its size or its times have changed.

    It is parsed only if its words allow a call that no other file has shown.
    """
    store, key = Store(settings), f"the exporters under {root}"
    stored = store.get(key) or {}
    known = {}
    for path in _python_files(root, configuration):
        with suppress(OSError):
            status, name = os.stat(path), str(path)  # noqa: PTH116 (twice as quick)
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if name in stored and stored[name]["stamp"] == stamp:
                known[name] = stored[name]
            elif path.is_file() and status.st_size <= MAX_NOTEBOOK_BYTES:
                known[name] = {"stamp": stamp, "possible": possible_calls(path.read_bytes())}
    found = {ExporterCall(*call) for entry in known.values() for call in entry.get("calls", ())}
    for name, entry in known.items():
        if not found.issuperset(map(tuple, entry.get("possible", ()))):
            calls = _calls_in(Path(name))
            known[name] = {"stamp": entry["stamp"], "calls": calls}
            found.update(calls)
    if known != stored:
        store.put(key, known)
    return found


def _python_files(root: Path, configuration: Configuration) -> Iterator[Path]:
    own = configuration.settings_in(root)

    def settings_in(folder: Path) -> Settings:
        try:
            return configuration.settings_in(folder)
        except UsageError:  # Whoever lints that folder is told.
            return replace(own)

    for file in walk(root, PYTHON_SUFFIXES, own, settings_in):
        if not file.error and file.settings is own:  # A settings file starts a project of its own.
            yield file.real


def _calls_in(path: Path) -> list[ExporterCall]:
    with suppress(OSError, UnreadableSourceError):
        return list(dict.fromkeys(exporter_calls(decode_source(path, path.read_bytes()))))
    return []
