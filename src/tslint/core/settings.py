"""The settings of a run, after files and flags have been merged and checked."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from tslint.core.targets import TARGETS, Capture
from tslint.core.torchscript_names import REMOVED_IN


@dataclass(frozen=True)
class DimBounds:
    """The sizes from `min` to `max`, in steps from `min`: `3..99:2` is the odd ones.

    With no `min`, steps count from `start`, which is the example's size where there is one.
    """

    min: int | None = None
    max: int | None = None
    step: int | None = None

    def allows(self, size: int, start: int = 0) -> bool:
        is_between = (self.min or 0) <= size and (self.max is None or size <= self.max)
        return is_between and not self._past_step(size, start)

    def nearest(self, size: float, start: int = 0) -> int:
        """The closest allowed size that is not 0, or the larger of two."""
        step, origin = self.step or 1, start - self._past_step(start, start)
        steps = max(
            (round(size) - origin + step // 2) // step, -((origin - (self.min or 1)) // step)
        )
        if self.max is not None:
            steps = min(steps, (self.max - origin) // step)
        return origin + steps * step

    def _past_step(self, size: int, start: int) -> int:
        return (size - (start if self.min is None else self.min)) % (self.step or 1)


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
    artifact: Path | None = None
    """An existing file to compare with the model, in place of an export made here."""


@dataclass(frozen=True)
class Settings:
    root: Path
    """The folder of the settings file, else the current one."""
    targets: tuple[str, ...] = ("trace",)
    target_choice: Literal["default", "auto", "named"] = "default"
    """Unless they are named, the pipeline fills in `targets` from the project's own code."""
    torch_version: tuple[int, ...] | None = None
    running_torch: tuple[int, ...] | None = None
    """The release that is installed, under `--dynamic` alone."""
    ignore: tuple[str, ...] = ()
    """The codes that `select`, `extend-select` and `ignore` together turn off."""
    per_file_ignores: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """Codes, by a glob that `core.globs.anchored` made."""
    exclude: tuple[str, ...] = ()
    """Globs that `core.globs.anchored` made."""
    respect_gitignore: bool = True
    baseline: Path | None = None
    force_exclude: bool = False
    entry_points: tuple[str, ...] = ()
    python_path: tuple[Path, ...] = ()
    fixed_shapes: bool = False
    fixed_device: bool = False
    jobs: int | None = None
    """None lets each pass choose."""
    cache: bool = True
    follow_importers: bool = True
    """Off for an editor's first answer, which reads no file that uses the edited one."""

    dynamic: bool = False
    models: tuple[ModelSettings, ...] = ()
    run: str | None = None
    inputs: tuple[str, ...] = ()
    """`--input` without `--model`: for saved archives and discovered models."""
    dims: Mapping[str, DimBounds] = field(default_factory=dict)
    """`--dim` without `--model`, likewise."""
    artifact: Path | None = None
    """For the one model that is named, where its own entry has none."""
    save: Path | None = None
    cure: bool = True
    """Whether `save` may work round a fault in the script."""
    drafts: Path | None = None
    """The temporary folder in which files wait for `save` until the report is complete."""
    against: str | None = None
    """A git revision whose eager results the models must keep."""
    tolerance: float | None = None
    """For a file in lower precision than the model: its error, as a share of the largest output."""
    device: str = "cpu"
    simulate: bool = True
    probes: int | None = None
    timeout: float = 300.0
    seed: int = 0
    optimize: bool = False
    warmup: bool = False
    onnx_opset: int | None = None
    onnx_legacy: bool = False

    def capture_of(self, target: str) -> Capture:
        """How this run gets the target's graph. ONNX has two exporters to choose from."""
        capture = TARGETS[target].capture
        return "onnx-legacy" if capture == "onnx" and self.onnx_legacy else capture

    @property
    def captures(self) -> tuple[Capture, ...]:
        return tuple(dict.fromkeys(map(self.capture_of, self.targets)))

    @property
    def exporting_torch(self) -> tuple[int, ...] | None:
        """The release whose measured operators count."""
        return self.torch_version or self.running_torch

    @property
    def lacks_torchscript(self) -> bool:
        return any(each and each >= REMOVED_IN for each in (self.torch_version, self.running_torch))
