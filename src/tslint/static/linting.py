"""Lints the given files, with the cache and with the other files that use them."""

import gc
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from tslint.core.files import display_path
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.source import try_source
from tslint.static.cache import Cache
from tslint.static.importers import importers_of, other_project_files
from tslint.static.merging import merge
from tslint.static.result import FileResult


def lint_files(files: Sequence[Path], settings: Settings) -> Report:
    cache = Cache(settings) if settings.cache else None
    given = frozenset(files)
    others = other_project_files(given, settings)
    callers = importers_of(given, others, settings) if others else []
    results = _results([*sorted(given), *callers], settings, cache)
    own = [results[path] for path in sorted(given)]
    skipped = {(Path(file), line) for result in results.values() for file, line in result.skipped}
    return Report(
        findings=tuple(merge([results[path] for path in sorted(results)], given)),
        files=len(given),
        modules=tuple(module for result in own for module in result.modules),
        errors=tuple(
            dict.fromkeys(error for result in results.values() for error in result.errors)
        ),
        remarks=(
            *(
                f"not checked: LibCST cannot parse the code at {display_path(path)}:{line}"
                for path, line in sorted(skipped)
                if path in given
            ),
            *_undefined_entry_points([*given, *others], settings),
        ),
    )


def _undefined_entry_points(paths: list[Path], settings: Settings) -> list[str]:
    missing = list(settings.entry_points)
    for path in paths:
        source = try_source(path) if missing else None
        if source:
            missing = [name for name in missing if not re.search(rf"def\s+{name}\b", source.text)]
    return [f"not checked: nothing defines the entry point `{name}`" for name in missing]


def _results(paths: list[Path], settings: Settings, cache: Cache | None) -> dict[Path, FileResult]:
    results = {path: found for path in paths if cache and (found := cache.get(path))}
    stale = [path for path in paths if path not in results]
    if stale:
        with _collector_paused():
            # Importing LibCST takes longer than a whole run from the cache.
            from tslint.static.workers import analyse_files

            fresh = analyse_files(stale, settings)
        for path, result in zip(stale, fresh, strict=True):
            results[path] = result
            if cache:
                cache.put(path, result)
    return results


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Trees hold no cycles, so collecting as often as Python does would double the time."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            # Else the next collection would walk every object made meanwhile.
            gc.freeze()
            gc.unfreeze()
            gc.enable()
