"""Finding the files to lint."""

import os
import stat
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tslint.core import globs
from tslint.core.gitignore import GitIgnore
from tslint.core.settings import Settings

INSTALL_FOLDERS = ("site-packages", "dist-packages")
PYTHON_SUFFIXES = (".py", ".ipynb")
CPP_SUFFIXES = (".cpp", ".cc", ".cxx", ".cu", ".cuh", ".h", ".hh", ".hpp", ".hxx", ".mm")
ONNX_SUFFIX = ".onnx"
ARCHIVE_SUFFIXES = (
    ".pt",
    ".pt2",
    ".pth",
    ".ptl",
    ".ts",
    ".jit",
    ".torchscript",
    ".ckpt",
    ONNX_SUFFIX,
)
UNREAD_FORMATS = {
    ".ort": "in ONNX Runtime's own format; name the .onnx file that it was converted from",
    ".data": "the weights of an ONNX file; name that file",
    ".onnx_data": "the weights of an ONNX file; name that file",
    ".pte": "an ExecuTorch program; give it to `--artifact`, and name its model with `--model`",
    ".safetensors": "weights with no graph; name the model's source",
    **dict.fromkeys(
        (".engine", ".plan", ".trt", ".tflite", ".mlmodel", ".gguf"),
        "a model in a format that tslint does not read; name what it was converted from",
    ),
}
"""For files that come with a model and would be taken for scripts: what each is, and the cure."""
SETTINGS_FILES = ("tslint.toml", "pyproject.toml")

DEFAULT_EXCLUDES = (
    *(".bzr", ".git", ".hg", ".svn"),
    *(".direnv", ".eggs", ".nox", ".pixi", ".pyenv", ".tox", ".venv", "venv"),
    *("__pypackages__", "dist-packages", "node_modules", "site-packages"),
    *(".ipynb_checkpoints", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tslint_cache"),
    *("__pycache__", "_build", "buck-out", "dist"),
)
_ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")


@dataclass(frozen=True)
class Found:
    path: Path
    """Absolute, as the user would spell it."""
    real: Path
    """With every link resolved. This is what the passes see."""
    settings: Settings
    error: str | None = None
    """Set for a folder that could not be listed."""


def project_files(root: Path, settings: Settings) -> list[Path]:
    """The real paths of the `.py` files under a folder, less the excluded and the ignored."""
    found = walk(root, (".py",), settings, lambda _: settings)
    return list(dict.fromkeys(file.real for file in found if file.error is None))


def is_excluded(path: Path, settings: Settings) -> bool:
    """For `force-exclude`: whether a walk from the project's root would have left this out."""
    defaults = DEFAULT_EXCLUDES if path.is_relative_to(settings.root) else ()
    return globs.matches_within(settings.exclude + defaults, path, settings.root)


def walk(
    top: Path,
    suffixes: tuple[str, ...],
    settings: Settings,
    settings_in: Callable[[Path], Settings],
) -> Iterator[Found]:
    """Files in a fixed order. As in git, links to folders are not followed, so none can loop."""
    rules = GitIgnore.above(top, settings.root) if settings.respect_gitignore else GitIgnore()
    pending = [(top, Path(os.path.realpath(top)), settings, rules)]
    while pending:
        folder, real, settings, rules = pending.pop()
        try:
            with os.scandir(folder) as listing:
                entries = {entry.name: entry for entry in listing}
        except OSError as error:
            yield Found(folder, real, settings, error.strerror or str(error))
            continue
        if folder != top and any(mark in entries for mark in _ENVIRONMENT_MARKS):
            continue
        if any(name in entries for name in SETTINGS_FILES):
            settings = settings_in(folder)
        if ".git" in entries and folder != top:
            rules = GitIgnore.of_repository(folder) if settings.respect_gitignore else GitIgnore()
        if settings.respect_gitignore and ".gitignore" in entries:
            rules = rules.reading(folder)
        for name, entry in sorted(entries.items()):
            is_folder = entry.is_dir(follow_symlinks=False) and not _is_junction(entry)
            wanted = name not in DEFAULT_EXCLUDES if is_folder else name.endswith(suffixes)
            if not wanted or globs.matches(settings.exclude, entry.path):
                continue
            if rules.ignores(entry.path, is_folder=is_folder):
                continue
            path = folder / name
            if is_folder:
                pending.append((path, real / name, settings, rules))
            elif not entry.is_symlink():
                yield Found(path, path if real == folder else real / name, settings)
            elif not os.path.isdir(path):  # noqa: PTH112 (`Path.is_dir` may raise)
                yield Found(path, Path(os.path.realpath(path)), settings)


def _is_junction(entry: os.DirEntry[str]) -> bool:
    """The usual link to a folder on Windows, which Python does not count as a symbolic link."""
    if sys.platform == "win32":
        return entry.stat(follow_symlinks=False).st_reparse_tag == stat.IO_REPARSE_TAG_MOUNT_POINT
    return False


def display_path(path: Path, base: Path | None = None) -> str:
    """Relative to `base` (the working directory) when it lies under it, with forward slashes."""
    prefix = str(base or Path.cwd()).rstrip(os.sep) + os.sep
    text = str(path)
    is_under = os.path.normcase(text[: len(prefix)]) == os.path.normcase(prefix)
    return text[len(prefix) if is_under else 0 :].replace(os.sep, "/")
