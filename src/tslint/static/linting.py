"""Lints the given files, with the cache and with the other files that use them."""

import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tslint.analysis.limits import DEEPEST_CALL, MOST_VARIANTS, Limit
from tslint.core.collector import collector_paused
from tslint.core.files import display_path
from tslint.core.listing import first_few
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.source import try_source
from tslint.static.cache import Cache, cache_for, is_fixing
from tslint.static.importers import importers_of, other_project_files
from tslint.static.merging import merge
from tslint.static.result import FileResult

_BEYOND: dict[Limit, str] = {
    "depth": f"calls more than {DEEPEST_CALL} deep",
    "variants": f"calls to a function already followed in {MOST_VARIANTS} other ways",
}
_MOST_PLACES = 3


def lint_files(files: Sequence[Path], settings: Settings) -> Report:
    cache = cache_for(settings)
    given = frozenset(files)
    others = other_project_files(given, settings) if settings.follow_importers else []
    callers = importers_of(given, others, settings) if others else []
    results = _results([*sorted(given), *callers], given, settings, cache)
    own = [results[path] for path in sorted(given)]
    return Report(
        findings=tuple(merge([results[path] for path in sorted(results)], given)),
        files=len(given),
        modules=tuple(module for result in own for module in result.modules),
        errors=tuple(
            dict.fromkeys(error for result in results.values() for error in result.errors)
        ),
        remarks=(
            *limits_met(results.values(), given),
            *_undefined_entry_points([*given, *others], settings),
        ),
    )


def limits_met(results: Collection[FileResult], given: Collection[Path]) -> Iterator[str]:
    skipped = {(Path(file), line) for result in results for file, line in result.skipped}
    for path, line in sorted(skipped):
        if path in given:
            yield f"not checked: LibCST cannot parse the code at {display_path(path)}:{line}"
    calls = [
        call
        for result in results
        for call in result.unfollowed
        if Path(call.file) in given or Path(call.callee_file) in given
    ]
    for limit, what in _BEYOND.items():
        if places := sorted({(call.file, call.line) for call in calls if call.limit == limit}):
            shown = (f"{display_path(Path(file))}:{line}" for file, line in places)
            yield f"not checked: {what}, at {first_few(shown, _MOST_PLACES)}"


def _undefined_entry_points(paths: list[Path], settings: Settings) -> list[str]:
    missing = list(settings.entry_points)
    for path in paths:
        source = try_source(path) if missing else None
        if source:
            missing = [name for name in missing if not re.search(rf"def\s+{name}\b", source.text)]
    return [f"not checked: nothing defines the entry point `{name}`" for name in missing]


def _results(
    paths: list[Path], given: frozenset[Path], settings: Settings, cache: Cache | None
) -> dict[Path, FileResult]:
    stored = {path: found for path in paths if cache and (found := cache.get(path))}
    names = set(map(str, given))
    results = {path: found for path, found in stored.items() if names.isdisjoint(found.unfixed)}
    stale = [path for path in paths if path not in results]
    # Who asks for some files and then for others will do so again: this time, make every fix.
    shown = given if len(results) == len(stored) and not is_fixing() else None
    if stale:
        with collector_paused():  # Trees hold no cycles, and walking them would double the time.
            # Importing LibCST takes longer than a whole run from the cache.
            from tslint.static.workers import analyse_files

            fresh = analyse_files(stale, settings, shown)
        for path, result in zip(stale, fresh, strict=True):
            results[path] = result
            if cache:
                cache.put(path, result)
    return results
