"""A saved model in its runtime, and the ways in which exporting or running one goes wrong."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tslint.audit.ports import Port
from tslint.core import nests
from tslint.core.report import ValidRange
from tslint.core.settings import DimBounds
from tslint.core.targets import Target
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault

if TYPE_CHECKING:
    from torch import Tensor

NoiseKind = Literal["normal", "uniform"]
COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")
"""Torch's names for the operators that test a number."""


@dataclass(frozen=True)
class Decision:
    """A file's operands for a discontinuous operator, such as a top-k or a comparison."""

    operands: Sequence["Tensor"]
    order: "Tensor | None" = None
    """The indices that a top-k returned."""


@dataclass(frozen=True)
class Channels:
    """Channels of an output whose values are far smaller than the rest, as scores beside boxes."""

    axis: int
    size: int
    """The length of that axis."""
    indices: tuple[int, ...]
    scale: float


@dataclass(frozen=True)
class OutputScale:
    """How large an output's values are, over all ordinary inputs."""

    largest: float = 0.0
    small: tuple[Channels, ...] = ()
    offset: float = 0.0
    """What all values lie close to, if that is not zero. The scale then follows their spread."""


@dataclass(frozen=True)
class Precision:
    """What a file that was quantised or halved is held to."""

    number_type: str
    tolerance: float
    """The error allowed, as a share of the scale. For integers, the share that may differ."""
    scales: Sequence[OutputScale]
    is_calibrated: bool = False
    """Whether its activations have fixed ranges, which some sample of inputs set."""


@dataclass(frozen=True)
class Interface:
    """The inputs, outputs and size limits that a file declares, read without loading it."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...] = ()
    limits: Mapping[str, DimBounds] = field(default_factory=dict)
    """The bounds that the file enforces on each symbolic axis, keyed by that axis's text."""
    pack: Callable[[Sequence[Any]], Example] = lambda tensors: Example(tuple(tensors))
    """Builds the arguments of a call from one tensor for each input."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The exporter arguments that the file implies, such as its opset."""
    marks_fixed_axes: bool = True
    """False for a format that shows as free even the axes that were exported fixed."""


@dataclass(eq=False)
class Artifact(ABC):
    """A file and the runtime that runs it: load, run, close. Anyone may have written the file."""

    target: Target
    path: Path
    arrange: Callable[[Example], Example] = lambda example: example
    """Converts the arguments of the eager model to those that the file takes."""
    method: str = "forward"
    device: str | None = None
    """Where to load a file that may have been saved on another device."""
    outputs: Sequence[int] | None = None
    """Which results are the model's, where the file has more or has them in another order."""
    order: Sequence[int] | None = None
    """For each tensor of the model's result, the place of the file's tensor that has its name."""
    precision: Precision | None = None
    """Set for a file in lower precision than its model."""
    loaded: Any = field(default=None, init=False)
    """The runtime's own object, between `load` and `close`."""
    noise: Sequence["Tensor"] = field(default=(), init=False)
    """For each of `noise_kinds`, the numbers that `run` takes in place of drawing its own."""

    def load(self) -> None:
        """Load the file into its runtime, whose errors pass through."""
        self.loaded = self._read()

    def run(self, example: Example) -> Any:
        if self.loaded is None:
            raise ValueError(f"{self.path.name} is not loaded")
        result = self._call(self.arrange(example))
        result = result if self.outputs is None else [result[index] for index in self.outputs]
        if self.order is None:
            return result
        flat = [leaf for leaf in nests.leaves(result) if not isinstance(leaf, str | None)]
        return [flat[index] for index in self.order]

    def close(self) -> None:
        self.loaded = None

    def noise_kinds(self) -> Sequence[NoiseKind] | None:
        """The file's random draws, in order, or None if `noise` cannot replace them."""
        return None

    def lost_dropouts(self) -> Sequence[bool]:
        """For each dropout that is on in the file, whether the runtime removes it."""
        return ()

    def decisions(self, example: Example) -> Sequence[Decision] | None:
        """The operands of each discontinuous operator, or None if the runtime hides them."""
        return None

    @classmethod
    def interface(cls, path: Path) -> Interface | None:
        """The file's interface; None if it takes the model's arguments at any size. May raise."""
        return None

    @classmethod
    def companions(cls, path: Path) -> list[Path]:
        """The other files that this file needs, such as external weights. May raise."""
        return []

    def weights(self) -> Iterator[Any]:
        """The loaded file's constant tensors."""
        yield from self.loaded.state_dict().values()

    def thresholds(self) -> Iterator[float]:
        """The constants that the file compares something with, where its graph can be read."""
        return iter(())

    def is_calibrated(self) -> bool:
        """Whether activations are quantised with fixed scales, and not with each input's own."""
        return False

    def number_types(self) -> set[str]:
        """The dtypes of the file's arithmetic and weights. Quantisation counts as `int8`."""
        tensors = (each for each in self.weights() if getattr(each, "ndim", 0))
        types = {str(each.dtype).removeprefix("torch.") for each in tensors}
        return {"int8" if name.startswith("q") else name for name in types}

    @abstractmethod
    def _read(self) -> Any: ...

    def _call(self, given: Example) -> Any:
        entry = self.loaded if self.method == "forward" else getattr(self.loaded, self.method)
        return entry(*given.args, **given.kwargs)


@dataclass
class Exported:
    """A loaded artifact and the faults seen in exporting it. Exporters subclass it for blame."""

    artifact: Artifact
    example: Example
    """The input that the model was exported with."""
    faults: list[Fault] = field(default_factory=list)
    """The notes, device pins and worked-around refusals that exporting showed."""
    remarks: list[str] = field(default_factory=list)
    is_altered: bool = False
    """Whether a workaround changed the model's results, which explains any mismatch."""
    worked_around: bool = False
    """Whether the file only stands in for one that was refused. It serves to find more faults."""
    unproven: str | None = None
    """Why agreement would not prove the file: some revealing inputs could not be sought."""
    valid_for: ValidRange = field(default_factory=ValidRange)
    """The limits that the file puts on sizes."""
    largest: Mapping[str, int] = field(default_factory=dict)
    """The upper bound of each dimension at export. No larger input is tried."""
    thresholds: Sequence[float] = ()
    """The numbers that the user's own file tests for."""
    telling_ids: Sequence[int] = ()
    """The ids to try first, as the file's tables differ from the model's in those rows."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The exporter options that tslint chose, which the saved script must repeat."""


@dataclass(frozen=True)
class Mismatch:
    """An input that eager mode takes, and on which the artifact differs or raises."""

    example: Example
    description: str
    """The difference in words: `eager returns (2, 4, 18, 15) and the trace (2, 4, 12, 12)`."""
    error: Exception | None = None
    reinitialised: bool = False
    """Whether the mismatch was found with reinitialised weights, which is weaker evidence."""
    causes: tuple[Fault, ...] = ()
    """Faults in eager mode itself, such as an overflow, that explain the whole mismatch."""


@dataclass(frozen=True)
class Explanation:
    """The faults that an exporter blames for some mismatches, and the mismatches left over."""

    faults: Sequence[Fault] = ()
    unexplained: Sequence[Mismatch] = ()
    """The mismatches that no guard or frozen value accounts for."""


@dataclass(frozen=True)
class Diagnosis:
    """The record of a comparison and of the search for its causes, which the last stages read."""

    matches: Sequence[Example]
    """The inputs on which the file is right."""
    mismatches: Sequence[Mismatch]
    """The mismatches that the exporter was asked to explain."""
    explanation: Explanation
    is_explained: bool
    """Whether an altered export, state or Python's random numbers account for any mismatch."""
    is_harmed: bool
    """Whether some input showed a fault, or an altered export could have hidden one."""


class Refusal(Exception):
    """The model runs in eager mode, but the exporter cannot export, save or load it."""

    def __init__(self, *faults: Fault, remarks: tuple[str, ...] = ()) -> None:
        super().__init__("; ".join(fault.proof for fault in faults))
        self.faults, self.remarks = faults, remarks


class Unchecked(Exception):
    """Nothing can be said about the model. The message gives the reason and then the cure."""

    def __init__(self, reason: str, cure: str = "") -> None:
        super().__init__(f"{reason}; {cure}" if cure else reason)
        self.reason = reason
        """The reason alone, without the cure."""
