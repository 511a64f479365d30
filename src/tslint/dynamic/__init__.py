"""Builds, exports and runs models. Importing this package does not import torch."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path

from tslint.core.report import Report
from tslint.core.settings import Settings

# These runtimes report home by default, from the moment of their import. Set here, the switches
# come before any model's code, and every child and script inherits them.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
os.environ.setdefault("OPENVINO_TELEMETRY_OPTOUT", "1")


def check_models(
    report: Report,
    settings: Settings,
    archives: Sequence[Path] = (),
    lint_for: Callable[[tuple[str, ...]], Report] | None = None,
) -> Report:
    """Confirm and refute the report's findings, add those that only a run shows, fill `models`.

    `lint_for` gives the report anew for the targets that were run, which a script may choose.
    """
    from tslint.dynamic.scheduling.scheduler import run_jobs

    return run_jobs(report, settings, archives, lint_for)
