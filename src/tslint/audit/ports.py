"""What a saved model says of its inputs and outputs, in any format."""

from dataclasses import dataclass

AxisSize = int | str | None
"""A fixed size, a symbol or an expression of symbols, or None where the file does not say."""


@dataclass(frozen=True)
class Port:
    """An input or an output of the model."""

    name: str
    dtype: str
    """The dtype as torch and NumPy spell it, or a non-tensor's kind, such as `sequence`."""
    axes: tuple[AxisSize, ...] | None
    """The size of each axis. None where even the rank is open."""

    def __str__(self) -> str:
        axes = ("...",) if self.axes is None else ("?" if a is None else a for a in self.axes)
        return f"{self.name}={self.dtype}[{','.join(map(str, axes))}]"
