"""From settings files and flags to the settings that apply in a folder."""

import json
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from tslint.core import globs
from tslint.core.errors import UsageError
from tslint.core.file_names import as_listed
from tslint.core.files import SETTINGS_FILES, display_path
from tslint.core.options import AUTO, FILE_CHECKS, Options, checked
from tslint.core.selection import Rules, expand, switched_off
from tslint.core.settings import DimBounds, ModelSettings, Settings
from tslint.core.torch_releases import installed_torch, release

_LIKE_OUR_NAME = r"ts[-_ ]?(?:lint|linter|lnt|lit|ilnt|lnit)"
_LIKE_OUR_HEADING = re.compile(
    rf"""\btools?\s*\.\s*["']?{_LIKE_OUR_NAME}|\[{_LIKE_OUR_NAME}""", re.I
)


class Configuration:
    """Finds each folder's nearest settings file, and lays the flags over it."""

    def __init__(
        self, flags: Options, rules: Rules, file: Path | None = None, *, isolated: bool = False
    ) -> None:
        self.flags = flags
        self._rules = rules
        self._nearest: dict[Path, Settings] = {}
        self._defaults = layered(Settings(Path.cwd()), flags, Path.cwd(), rules)
        self._only = self._defaults if isolated else None
        if file is not None:
            self._only = self._load(absolute(file), named=True)
            if self._only is None:
                raise UsageError(f"{file} has no [tool.tslint] table; add one, or drop --config")

    def settings_in(self, folder: Path) -> Settings:
        """One object for each settings file, so that `is` tells projects apart."""
        if self._only is not None:
            return self._only
        for each in (folder, *folder.parents):
            if each not in self._nearest and (own := self._own(each)):
                self._nearest[each] = own
            if each in self._nearest:
                return self._nearest.setdefault(folder, self._nearest[each])
        # As in ruff, a file outside every project follows the working directory.
        return self._defaults if folder == Path.cwd() else self.settings_in(Path.cwd())

    def starts_project(self, folder: Path) -> bool:
        """Whether the settings file that applies in this folder lies in it."""
        settings = self.settings_in(folder)
        return settings is not self._defaults and settings.root.resolve() == folder

    def _own(self, folder: Path) -> Settings | None:
        files = filter(os.path.isfile, (folder / name for name in SETTINGS_FILES))
        return next(filter(None, map(self._load, files)), None)

    def _load(self, file: Path, *, named: bool = False) -> Settings | None:
        try:
            table = _read_table(file, named=named)
            if table is None:
                return None
            options = checked(table, FILE_CHECKS)
            settings = layered(Settings(file.parent), options, file.parent, self._rules)
        except UsageError as error:
            raise UsageError(f"{display_path(file)}: {error}") from None
        return layered(settings, self.flags, Path.cwd(), self._rules)


def absolute(path: str | os.PathLike[str]) -> Path:
    """Absolute and normal, with links left as they are."""
    return Path(os.path.normpath(Path.cwd() / as_listed(os.fspath(path))))


def layered(below: Settings, options: Options, root: Path, rules: Rules) -> Settings:
    """`below`, overridden by options whose paths are relative to `root`."""
    values: dict[str, Any] = {key.replace("-", "_"): value for key, value in options.items()}
    if (targets := values.pop("target", None)) == (AUTO,):
        values |= {"targets": Settings.targets, "target_choice": "auto"}
    elif targets:
        values |= {"targets": targets, "target_choice": "named"}
    select, more = values.pop("select", None), values.pop("extend_select", ())
    values["ignore"] = switched_off(below.ignore, select, more, values.get("ignore", ()), rules)
    patterns = (*values.get("exclude", ()), *values.pop("extend_exclude", ()))
    kept = () if "exclude" in values else below.exclude
    values["exclude"] = (*kept, *(globs.anchored(pattern, root) for pattern in patterns))
    if "per_file_ignores" in values:
        values["per_file_ignores"] = {
            _anchored_or_negated(pattern, root): tuple(expand(selectors, rules))
            for pattern, selectors in values["per_file_ignores"].items()
        }
    if values.get("dynamic") and (installed := installed_torch()):
        values["running_torch"] = release(installed)
    if "python_path" in values:
        values["python_path"] = tuple(absolute(root / each) for each in values["python_path"])
    for key in {"baseline", "artifact", "save"} & values.keys():
        values[key] = absolute(root / values[key])
    if "dims" in values:
        values["dims"] = _dim_bounds(values["dims"])
    if "models" in values:
        values["models"] = tuple(_model_settings(entry, root) for entry in values["models"])
    return replace(below, **values)


def _anchored_or_negated(pattern: str, root: Path) -> str:
    return "!" * pattern.startswith("!") + globs.anchored(pattern.removeprefix("!"), root)


def _model_settings(entry: Options, root: Path) -> ModelSettings:
    artifact = absolute(root / entry["artifact"]) if "artifact" in entry else None
    dims = _dim_bounds(entry.get("dims", {}))
    return ModelSettings(**{**entry, "root": root, "dims": dims, "artifact": artifact})


def _dim_bounds(table: Options) -> dict[str, DimBounds]:
    return {name: DimBounds(**bounds) for name, bounds in table.items()}


def _read_table(file: Path, *, named: bool) -> object | None:
    shared = file.name == "pyproject.toml"
    try:
        text = _decode(file.read_bytes())
    except OSError as error:
        raise UsageError(f"cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise UsageError("is not text; save it as UTF-8") from None
    if shared and not named and "tslint" not in text and not _LIKE_OUR_HEADING.search(text):
        return None  # Someone else's file, which may not even parse.
    document = _parse(text)
    if shared and (misspelt := _misspelt_table(document)):
        raise UsageError(f"[{misspelt}] is not read; did you mean [tool.tslint]?")
    tools = document.get("tool")
    ours = tools.get("tslint") if isinstance(tools, dict) else None
    if shared or (ours is not None and len(document) == 1) or (ours is not None and named):
        return ours
    if ours is not None:
        raise UsageError("put every key at the top, with no [tool.tslint] in the headings")
    return document


def _misspelt_table(document: dict[str, Any]) -> str | None:
    """A table that can only be meant for tslint. Ignoring it would check the wrong things."""
    tables = list(document)
    for name, table in document.items():
        if name.lower() in ("tool", "tools") and isinstance(table, dict):
            tables += [f"{name}.{key}" for key in table]
    alike = (name for name in tables if re.fullmatch(rf"(tools?\.)?{_LIKE_OUR_NAME}", name, re.I))
    return next((name for name in alike if name != "tool.tslint"), None)


def _parse(text: str) -> dict[str, Any]:
    import tomli

    lines = re.split(r"\r\n?|\n", text)
    try:
        return tomli.loads("\n".join(lines))
    except (ValueError, RecursionError) as error:
        # In ASCII, so that a pasted no-break space or curly quote can be seen.
        place = re.search(r"at line (\d+)", str(error))
        shown = f" in {lines[int(place[1]) - 1][:80]!a}" if place else ""
        raise UsageError(f"is not valid TOML: {error}{shown}") from None


def _decode(data: bytes) -> str:
    """TOML must be UTF-8, but Notepad and PowerShell do not know that."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        return data.decode("cp1252")
