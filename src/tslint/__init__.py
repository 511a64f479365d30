"""A linter for the export-readiness of PyTorch models."""

from importlib import import_module
from typing import TYPE_CHECKING

from tslint.core.version import VERSION as __version__

if TYPE_CHECKING:
    from tslint.api import lint
    from tslint.core.errors import UsageError
    from tslint.core.finding import Finding
    from tslint.core.report import ModelResult, Report
    from tslint.guard import assert_exportable, check

__all__ = [
    "Finding",
    "ModelResult",
    "Report",
    "UsageError",
    "__version__",
    "assert_exportable",
    "check",
    "lint",
]

# Imported on first use, so that the command loads only what it needs.
_HOMES = {
    "Finding": "core.finding",
    "ModelResult": "core.report",
    "Report": "core.report",
    "UsageError": "core.errors",
    "assert_exportable": "guard",
    "check": "guard",
    "lint": "api",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'tslint' has no attribute {name!r}")
        return getattr(import_module(f"tslint.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
