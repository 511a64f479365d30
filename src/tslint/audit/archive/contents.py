"""What the readers of both formats find in an archive."""

from dataclasses import dataclass, field

from tslint.core.targets import Capture
from tslint.locate import Site

# What libtorch registers by itself, as operators or as classes.
CORE_NAMESPACES = frozenset(
    {"aten", "prim", "quantized", "_quantized", "sparse", "prepacked", "xnnpack", "rnn", "cuda"}
    | {"mkldnn", "mkldnn_prepacked", "mkl", "onednn", "profiler", "c10d", "_c10d_functional"}
)


@dataclass(frozen=True)
class NodeOrigin:
    """Where an operator came from."""

    capture: Capture
    frames: tuple[Site, ...] = ()
    """The operator's stack, innermost first. Empty where the archive does not say."""


@dataclass(frozen=True)
class PinnedDevice:
    operator: str
    device: str | None
    """The pinned device. None for the default one, which the operator does not name."""
    creates: bool
    """Whether the operator makes a tensor, and does not move one that exists."""
    origin: NodeOrigin
    harm: str
    harmed_at: NodeOrigin | None


@dataclass(frozen=True)
class Dependency:
    """An operator or a class from outside core torch."""

    namespace: str
    name: str
    is_class: bool
    origin: NodeOrigin


@dataclass(frozen=True)
class Writer:
    """The torch that saved an exported program."""

    release: tuple[int, ...]
    """Its version. Empty where the archive is too old to say."""

    def __str__(self) -> str:
        return f"torch {'.'.join(map(str, self.release))}" if self.release else "a torch before 2.5"


@dataclass
class Contents:
    capture: Capture
    pins: list[PinnedDevice] = field(default_factory=list)
    dependencies: list[Dependency] = field(default_factory=list)
    lost_constants: int = 0
    """How many MKLDNN constants were saved with no value."""
    keyword_names: list[str] = field(default_factory=list)
    """Attributes with a name that `torch.jit.save` writes and `torch.jit.load` cannot parse."""
    conv3d_relus: list[NodeOrigin] = field(default_factory=list)
    asserts_device: bool = False
    has_custom_containers: bool = False
    """Whether an exported program takes or returns a class that must be registered."""
    written_by: Writer | None = None
    """The torch that saved it. TorchScript archives do not say."""
