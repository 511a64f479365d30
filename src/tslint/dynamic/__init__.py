"""Builds, exports and runs models. Importing this package does not import torch."""

from collections.abc import Sequence
from pathlib import Path

from tslint.core.report import Report
from tslint.core.settings import Settings


def check_models(report: Report, settings: Settings, archives: Sequence[Path] = ()) -> Report:
    """Confirm and refute the report's findings, add those that only a run shows, fill `models`."""
    from tslint.dynamic.scheduler import run_jobs

    return run_jobs(report, settings, archives)
