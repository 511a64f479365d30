"""A saved model in its runtime, and the ways in which exporting or running one goes wrong."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from tslint.audit.ports import Port
from tslint.core.report import ValidRange
from tslint.core.settings import DimBounds
from tslint.core.targets import Target
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Fault

if TYPE_CHECKING:
    from torch import Tensor

NoiseKind = Literal["normal", "uniform"]


@dataclass(frozen=True)
class Decision:
    """What a file gave to an operator whose result jumps, such as a top-k or a comparison."""

    operands: Sequence["Tensor"]
    order: "Tensor | None" = None
    """The indices that a top-k returned."""


@dataclass(frozen=True)
class Interface:
    """What a file says of itself, before it is loaded."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...] = ()
    limits: Mapping[str, DimBounds] = field(default_factory=dict)
    """What the file enforces on a symbolic axis, by that axis's text."""
    pack: Callable[[Sequence[Any]], Example] = lambda tensors: Example(tuple(tensors))
    """From one tensor for each input to the arguments of a call."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The arguments that its exporter must have had."""
    marks_fixed_axes: bool = True
    """False for a format that shows as free even the axes that were exported fixed."""


@dataclass(eq=False)
class Artifact(ABC):
    """A file and the runtime that runs it: load, run, close. Anyone may have written the file."""

    target: Target
    path: Path
    arrange: Callable[[Example], Example] = lambda example: example
    """From the arguments of the eager model to those that the file takes."""
    method: str = "forward"
    device: str | None = None
    """Where to load a file that may have been saved on another device."""
    outputs: Sequence[int] | None = None
    """Which results are the model's, where the file has more or has them in another order."""
    tolerance: float | None = None
    """For a file in lower precision: the error allowed, as a share of the largest output."""
    loaded: Any = field(default=None, init=False)
    """The runtime's own object, between `load` and `close`."""
    noise: Sequence["Tensor"] = field(default=(), init=False)
    """For each of `noise_kinds`, the numbers that `run` takes in place of drawing its own."""

    def load(self) -> None:
        """Raises what the runtime raises."""
        self.loaded = self._read()

    def run(self, example: Example) -> Any:
        if self.loaded is None:
            raise ValueError(f"{self.path.name} is not loaded")
        result = self._call(self.arrange(example))
        return result if self.outputs is None else [result[index] for index in self.outputs]

    def close(self) -> None:
        self.loaded = None

    def noise_kinds(self) -> Sequence[NoiseKind] | None:
        """What the file draws, in order. None if `noise` cannot stand in for that."""
        return None

    def decisions(self, example: Example) -> Sequence[Decision] | None:
        """None if the runtime does not show them."""
        return None

    @classmethod
    def interface(cls, path: Path) -> Interface | None:
        """None for a format that takes the model's own arguments, at any size. May raise."""
        return None

    @classmethod
    def companions(cls, path: Path) -> list[Path]:
        """The other files that it needs, such as external weights. May raise."""
        return []

    def weights(self) -> Iterator[Any]:
        """The loaded file's constant tensors."""
        yield from self.loaded.state_dict().values()

    def number_types(self) -> set[str]:
        """The dtypes that it computes or keeps weights in. Quantisation counts as `int8`."""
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
    """A loaded artifact, with what making it showed. Each exporter adds what it blames with."""

    artifact: Artifact
    example: Example
    """What it was exported with."""
    faults: list[Fault] = field(default_factory=list)
    """What the export itself showed: notes, pins, refusals that were worked around."""
    remarks: list[str] = field(default_factory=list)
    is_altered: bool = False
    """Whether getting past a refusal changed what it computes, which explains any mismatch."""
    worked_around: bool = False
    """Whether the file only stands in for one that was refused. It serves to find more faults."""
    unproven: str | None = None
    """Why agreement would not make it ready: inputs that might show a fault could not be sought."""
    valid_for: ValidRange = field(default_factory=ValidRange)
    """The limits that the file puts on sizes."""
    largest: Mapping[str, int] = field(default_factory=dict)
    """By dimension, the upper bounds that it was made with. No larger input is tried."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """What else tslint chose in making it, which its recipe must repeat."""


@dataclass(frozen=True)
class Mismatch:
    """An input that eager mode takes, and on which the artifact differs or raises."""

    example: Example
    description: str
    """Such as `eager returns (2, 4, 18, 15) and the trace (2, 4, 12, 12)`."""
    error: Exception | None = None
    reinitialised: bool = False
    """Whether it may show only with woken weights, which makes it the worse witness."""
    causes: tuple[Fault, ...] = ()
    """Lines at which eager mode itself goes another way, and which account for all of it."""


@dataclass(frozen=True)
class Explanation:
    """What an exporter found behind some mismatches."""

    faults: Sequence[Fault] = ()
    unexplained: Sequence[Mismatch] = ()
    """The mismatches that no guard or frozen value accounts for."""


@dataclass(frozen=True)
class Diagnosis:
    """The record of a comparison and of the search for its causes, which the last stages read."""

    matches: Sequence[Example]
    """The inputs on which the file is right."""
    mismatches: Sequence[Mismatch]
    """Those that the exporter was asked to explain."""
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
        """Without the cure, where that was given apart."""
