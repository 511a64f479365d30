"""What the user's export script did, apart from exporting. Picklable, and free of torch."""

from dataclasses import dataclass
from pathlib import Path

from tslint.core.finding import Span
from tslint.core.targets import Format


@dataclass(frozen=True)
class Save:
    path: Path
    """The file that is left, or else a copy of what was written."""
    shown: str
    """The script's own name for it."""
    format: Format
    span: Span
    """The call that saved it."""
    model: str | None = None
    """The name of the captured model that it came from."""
    optimised_at: Span | None = None
    """The call of `optimize_for_inference` that made it."""
    inputs: Path | None = None
    """`torch.save` of the `(args, kwargs)` that it was exported with."""
