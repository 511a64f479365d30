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
    """What messages call it."""
    target: str
    span: Span
    """To blame for its contents: the line that wrote it last, or else the file itself."""
    call: Span | None = None
    """The script's call of the exporter, which declared its axes."""
    is_on_disk: bool = True
    """False for a copy of something that the script did not leave behind."""
    is_rewritten: bool = False
    """Whether the script changed it after the exporter had written it."""
    outputs: tuple[str, ...] = ()
    """The names of the outputs as the exporter wrote them."""
    repeated: Mapping[int, int] = field(default_factory=dict)
    """The example's tensors that were the very object of an earlier one, and that one."""
    interface: Interface | None = None
    error: Exception | None = None
    """Why not even its interface could be read."""
    is_untrained: bool = False
