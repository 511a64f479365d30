"""What a saved model says of its inputs and outputs, in any format."""

from dataclasses import dataclass

Axis = int | str | None
"""A fixed size, a symbol or an expression of symbols, or None where the file does not say."""


@dataclass(frozen=True)
class Port:
    """An input or an output of the model."""

    name: str
    dtype: str
    """As torch and NumPy spell it. For what is no tensor, its kind, such as `sequence`."""
    axes: tuple[Axis, ...] | None
    """None where even the rank is open."""

    def __str__(self) -> str:
        axes = ("...",) if self.axes is None else ("?" if a is None else a for a in self.axes)
        return f"{self.name}={self.dtype}[{','.join(map(str, axes))}]"
