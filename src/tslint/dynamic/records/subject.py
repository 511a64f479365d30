"""A model to examine, and all that is known about its inputs. Imports no torch."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

from tslint.core.finding import Span
from tslint.core.settings import DimBounds
from tslint.dynamic.records.example import Example, ExampleSource
from tslint.dynamic.records.shipped_file import ShippedFile

Side = Literal["left", "right"]


@dataclass(frozen=True)
class MaskSpec:
    marks: Literal["tokens", "padding", "either", "additive"]
    """What the mask's ones mark. An additive mask is 0 at a token and very negative at padding."""
    side: Side | None = None
    """Where the padding is, if only on one side."""


@dataclass(frozen=True)
class TensorSpec:
    """What was declared about one input tensor."""

    dims: tuple[str | None, ...] | None = None
    """Per axis, a name or a formula such as `past+cur` if it varies, and None if it is fixed.

    With no tuple at all the axes are undeclared, and probing finds out which can vary.
    """
    values: tuple[float, float] | None = None
    """The range of the values, without the upper end. None leaves it to the examples."""
    fixed: tuple[int, ...] = ()
    """The undeclared axes that probing should leave alone, such as channels."""
    mask: MaskSpec | None = None


@dataclass(frozen=True)
class Provenance:
    """How a standalone script can build the model."""

    start: Path
    """The folder that tslint was started in, which a recipe is run from."""
    module: ModuleType | None = None
    expression: str = ""
    """An expression in `module` that gives the model, or a function that builds it."""
    entry: int = 1
    """Which of the settings' entries for this model it is."""
    command: tuple[str, ...] = ()
    """The user's own export script and its arguments, in place of `module` and `expression`."""
    is_factory: bool = False
    """Whether `expression` must still be called."""

    @property
    def is_importable(self) -> bool:
        file = getattr(self.module, "__file__", None) or ""
        return self.module is not None and not file.endswith(".ipynb")


@dataclass(frozen=True)
class Subject:
    name: str
    build: Callable[[], Any]
    """Gives a module (or a plain function) that no earlier call has touched."""
    examples: tuple[Example, ...]
    """The example inputs: at least one, on any device. The first is exported."""
    specs: tuple[TensorSpec, ...] = ()
    """A spec for each tensor of an example, `args` before `kwargs`. Empty if undeclared."""
    bounds: Mapping[str, DimBounds] = field(default_factory=dict)
    constants: Mapping[str, Any] = field(default_factory=dict)
    """Keyword arguments that are not tensors. Every call gets them."""
    method: str = "forward"
    named: bool = True
    """False for a model that was discovered."""
    guessed: bool = False
    """Whether the example was inferred, so that the user may well export with another."""
    drawn: bool = False
    """Whether the example's shapes were given, and only its values were drawn at random."""
    open_sizes: frozenset[str] = frozenset()
    """The named dimensions that were given no size, so that tslint chose one."""
    origin: Span | None = None
    """The call that handed the model over, to blame where it has no code of its own."""
    may_reinitialise: bool = True
    """False where the weights are the user's own, so that they must be left as they are."""
    keep_state: bool = False
    """Export the model as `build` gives it: no `.eval()`, and no eager call beforehand."""
    targets: tuple[str, ...] | None = None
    """The exporters to use, where they are not those of the settings."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """What the user's own script passed to the exporter, such as `strict` or `dynamic_shapes`."""
    file: ShippedFile | None = None
    """The user's own file, which is judged in place of an export made here."""
    provenance: Provenance | None = None
    """How a script could build the model."""
    example_source: ExampleSource | None = None
    """How a script could get the user's own examples."""

    @property
    def is_declared(self) -> bool:
        """Whether the user has said of every axis whether it varies."""
        return bool(self.specs) and all(spec.dims is not None for spec in self.specs)
