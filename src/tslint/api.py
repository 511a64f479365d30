"""Linting from Python."""

import os
from collections.abc import Iterable
from typing import Any

from tslint.core.report import Report
from tslint.pipeline.projects import find_workspace
from tslint.pipeline.run import configuration_from_keywords, lint_workspace

_Path = str | os.PathLike[str]


def lint(paths: _Path | Iterable[_Path] = ".", **options: Any) -> Report:
    """Lint files, folders or saved archives, as the `tslint` command does.

    The options are the settings, with `_` for `-`, and `dynamic`, `config` and `isolated`.
    They override the nearest settings file. A bad option or path raises `UsageError`.
    `jobs` defaults to 1, so that the caller's script need not guard against worker processes.
    """
    options.setdefault("jobs", 1)
    listed = [paths] if isinstance(paths, str | os.PathLike) else list(paths)
    return lint_workspace(find_workspace(listed, configuration_from_keywords(**options)))
