"""What happens after the export: saved archives and the C++ that calls them.

Only `tslint.deploy.runtime` imports torch.
"""

from collections.abc import Sequence
from pathlib import Path

from tslint.core.report import Report
from tslint.core.settings import Settings


def lint_files(
    python_files: Sequence[Path],
    cpp_files: Sequence[Path],
    archives: Sequence[Path],
    settings: Settings,
    report: Report,
) -> Report:
    """Add the findings of C++ files and saved archives to the static pass's report."""
    return report
