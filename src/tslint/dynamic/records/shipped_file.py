"""An existing file that stands in for tslint's own export."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tslint.core.finding import Span
from tslint.dynamic.records.artifact import Interface


@dataclass(frozen=True)
class ShippedFile:
    path: Path
    shown: str
    """The name that messages use for the file."""
    target: str
    span: Span
    """The place to blame for the contents: the line that wrote the file last, or the file."""
    call: Span | None = None
    """The script's call of the exporter, which declared its axes."""
    is_on_disk: bool = True
    """False for a copy of something that the script did not leave behind."""
    is_rewritten: bool = False
    """Whether the script changed it after the exporter had written it."""
    outputs: tuple[str, ...] = ()
    """The names of the outputs as the exporter wrote them."""
    repeated: Mapping[int, int] = field(default_factory=dict)
    """Maps the index of each example tensor that was passed twice to its first index."""
    interface: Interface | None = None
    error: Exception | None = None
    """The error from reading the file's interface, if that failed."""
    is_untrained: bool = False
