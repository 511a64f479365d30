"""The reader's choices, and the screen that they read on."""

from dataclasses import dataclass, field
from pathlib import Path

from tslint.core.finding import Finding
from tslint.core.report import Report


@dataclass(frozen=True)
class View:
    show_refuted: bool = False
    width: int | None = None
    """None leaves lines whole, for a file or a pipe."""
    encoding: str = "utf-8"
    base: Path = field(default_factory=Path.cwd)

    def listed(self, report: Report) -> list[Finding]:
        return [
            finding
            for finding in report.findings
            if finding.is_live or (self.show_refuted and finding.status == "refuted")
        ]
