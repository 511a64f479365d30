"""The settings of a run, after files and flags have been merged and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from tslint.core.rule import Target


@dataclass(frozen=True)
class DimBounds:
    min: int | None = None
    max: int | None = None
    step: int | None = None


@dataclass(frozen=True)
class ModelSettings:
    model: str
    root: Path
    """The folder that `model` and `examples` are relative to, and that they run in."""
    inputs: tuple[str, ...] = ()
    examples: str | None = None
    dims: Mapping[str, DimBounds] = field(default_factory=dict)
    method: str = "forward"
    constants: Mapping[str, object] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    root: Path
    """The folder of the settings file, else the current one."""
    targets: tuple[Target, ...] = ("trace",)
    torch_version: tuple[int, ...] | None = None
    select: tuple[str, ...] = ()
    """Empty selects every rule."""
    extend_select: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_file_ignores: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    force_exclude: bool = False
    entry_points: tuple[str, ...] = ()
    python_path: tuple[Path, ...] = ()
    fixed_shapes: bool = False
    fixed_device: bool = False
    jobs: int | None = None
    """None lets each pass choose."""
    cache: bool = True

    dynamic: bool = False
    models: tuple[ModelSettings, ...] = ()
    run: str | None = None
    inputs: tuple[str, ...] = ()
    """`--input` without `--model`: for saved archives and discovered models."""
    device: str = "cpu"
    simulate: bool = True
    probes: int | None = None
    timeout: float = 300.0
    seed: int = 0
    optimize: bool = False
    warmup: bool = False
    onnx_opset: int | None = None
    onnx_legacy: bool = False
