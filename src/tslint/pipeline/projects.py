"""Sorts the files under the given paths by the settings that apply to them."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from pathlib import Path

from tslint.core import files
from tslint.core.configuration import Configuration, absolute
from tslint.core.errors import UsageError
from tslint.core.files import Found
from tslint.core.settings import Settings


@dataclass
class ConfiguredFiles:
    """The files that share one settings file, by their real paths."""

    settings: Settings
    python: list[Path] = field(default_factory=list)
    cpp: list[Path] = field(default_factory=list)
    archives: list[Path] = field(default_factory=list)
    onnx: list[Path] = field(default_factory=list)
    unlisted: dict[Path, str] = field(default_factory=dict)
    """Folders that could not be read, with the reason."""
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class Workspace:
    paths: tuple[Path, ...]
    """What the user named, made absolute."""
    projects: tuple[ConfiguredFiles, ...]
    """The first is the one nearest to all the paths together. It may hold no file."""
    files: dict[Path, Found]
    """By real path."""
    models_from_flags: bool
    only_named_models: bool = False
    """Only what those models reach is read, as nothing is run."""

    @property
    def settings(self) -> Settings:
        return self.projects[0].settings


def find_workspace(
    paths: Sequence[str | os.PathLike[str]], configuration: Configuration
) -> Workspace:
    named = tuple(dict.fromkeys(map(_existing, paths)))
    nearest = [configuration.settings_in(path if path.is_dir() else path.parent) for path in named]
    alike = len(set(map(id, nearest))) == 1
    main = nearest[0] if alike else configuration.settings_in(Path.cwd())
    found: dict[Path, Found] = {}
    for path, settings in zip(named, nearest, strict=True):
        for file in _files_at(path, settings, configuration):
            if file.real not in found or file.path == file.real:
                found[file.real] = file
    is_named = "models" in configuration.flags
    if is_named:
        for path in _model_files(main):
            found.setdefault(path, Found(path, path, main))
    projects = {id(main): ConfiguredFiles(main)}
    for _, file in sorted(found.items(), key=lambda item: str(item[0])):
        if id(file.settings) not in projects:
            projects[id(file.settings)] = ConfiguredFiles(file.settings)
        _add(projects[id(file.settings)], file)
    chosen = [each for given in projects.values() for each in _with_targets(given, configuration)]
    for project in chosen:
        found.update((p, replace(found[p], settings=project.settings)) for p in project.python)
    return Workspace(named, tuple(chosen), found, is_named, is_named and not main.dynamic)


def workspace_of_buffer(path: Path, settings: Settings) -> Workspace:
    """For an editor's file, which need not be on disk. The settings have their targets chosen."""
    found = {path: Found(path, path, settings)}
    return Workspace((path,), (ConfiguredFiles(settings, [path]),), found, models_from_flags=False)


def _with_targets(given: ConfiguredFiles, configuration: Configuration) -> list[ConfiguredFiles]:
    """Repositories that share the default settings may each call other exporters."""
    settings = given.settings
    if settings.target_choice == "named" or not (given.python or settings.models):
        return [given]
    from tslint.pipeline.own_exporters import with_own_targets
    from tslint.static.importers import files_by_project

    is_one_job = settings.models or settings.run
    groups = [given.python] if is_one_job else files_by_project(given.python, settings).values()
    projects: list[ConfiguredFiles] = []
    for python in groups:
        own, remarks = with_own_targets(settings, python, configuration)
        if alike := next((each for each in projects if each.settings == own), None):
            alike.python += python
        else:
            base = ConfiguredFiles(own) if projects else given
            projects.append(replace(base, settings=own, python=list(python), remarks=remarks))
    return projects


def _model_files(settings: Settings) -> Iterator[Path]:
    from tslint.dynamic.records.specs import model_file

    return filter(None, map(model_file, settings.models))


def _existing(path: str | os.PathLike[str]) -> Path:
    try:
        os.stat(path)  # noqa: PTH116 (`Path` would read "" as the current folder)
    except FileNotFoundError:
        raise UsageError(f"{path}: no such file or folder") from None
    except (OSError, ValueError) as error:
        raise UsageError(f"{path}: {getattr(error, 'strerror', error)}") from None
    # After a link, `..` leads somewhere else than it reads.
    return Path(path).resolve() if ".." in Path(path).parts else absolute(path)


def _files_at(path: Path, settings: Settings, configuration: Configuration) -> Iterator[Found]:
    if settings.force_exclude and files.is_excluded(path, settings):
        return
    if path.is_dir():
        suffixes = files.PYTHON_SUFFIXES + (files.CPP_SUFFIXES if _reads_cpp() else ())
        yield from files.walk(path, suffixes, settings, configuration.settings_in)
    elif what := files.UNREAD_FORMATS.get(path.suffix.lower()):
        raise UsageError(f"{files.display_path(path)} is {what}")
    elif path.suffix.lower() == files.ONNX_SUFFIX:
        # A runtime looks for external data beside the name that it is given, even if a link.
        yield Found(path, path.parent.resolve() / path.name, settings)
    else:
        yield Found(path, path.resolve(), settings)


def _reads_cpp() -> bool:
    return all(find_spec(name) for name in ("tree_sitter", "tree_sitter_cpp"))


def _add(project: ConfiguredFiles, file: Found) -> None:
    suffix = file.path.suffix.lower()
    if file.error is not None:
        project.unlisted[file.real] = file.error
    elif suffix in files.PYTHON_SUFFIXES:
        project.python.append(file.real)
    elif suffix in files.CPP_SUFFIXES:
        project.cpp.append(file.real)
    elif suffix == files.ONNX_SUFFIX:
        project.onnx.append(file.real)
    elif suffix in files.ARCHIVE_SUFFIXES or _is_zip(file.real):
        project.archives.append(file.real)
    else:
        project.python.append(file.real)  # A named file is a script, whatever it is called.


def _is_zip(path: Path) -> bool:
    try:
        if not path.is_file():
            return False
        with path.open("rb") as file:
            return file.read(4) == b"PK\x03\x04"
    except OSError:
        return False
