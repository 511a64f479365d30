"""The pieces of work that children do. The parent holds them, so torch is imported only within."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from tslint.core.files import display_path
from tslint.core.finding import Finding, ModuleClass
from tslint.core.settings import ModelSettings, Settings
from tslint.dynamic.building.specs import parse_reference
from tslint.dynamic.sandbox import Channel, Task

_SAMPLE_INPUT = "float32[batch,3,height=224,width=224]"


@dataclass(frozen=True)
class Simulation:
    """A child's first message: only a child may ask CUDA whether there is a GPU."""

    is_simulated: bool


@dataclass(frozen=True)
class ExpectedModel:
    """An examination of this model will follow, unless the child dies."""

    name: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Unimportable:
    """The file failed at import, so its other classes need not be tried."""


@dataclass(frozen=True)
class Job(ABC):
    settings: Settings
    suspects: tuple[Finding, ...]
    may_repeat: ClassVar[bool] = True

    @property
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def work(self, channel: Channel) -> None: ...

    @property
    def group(self) -> str | None:
        return None

    def task(self) -> Task:
        return Task(self.name, self._start, self.group)

    def _start(self, channel: Channel) -> None:
        from tslint.dynamic.devices.device import is_simulated
        from tslint.dynamic.devices.recovery import surviving_dead_gpu

        with surviving_dead_gpu(self.settings, channel, may_repeat=self.may_repeat):
            channel.send(Simulation(is_simulated(self.settings)))
            self.work(channel)


@dataclass(frozen=True)
class NamedJob(Job):
    model: ModelSettings

    @property
    def name(self) -> str:
        return self.model.model

    @property
    def group(self) -> str:
        return str(self.model.root / parse_reference(self.name).place)

    def work(self, channel: Channel) -> None:
        from tslint.dynamic.building.named import check_named

        check_named(self, channel)


@dataclass(frozen=True)
class DiscoveredJob(Job):
    found: ModuleClass

    @property
    def name(self) -> str:
        return f"{self.group}:{self.found.name}"

    @property
    def group(self) -> str:
        return display_path(self.found.path, self.settings.root)

    def work(self, channel: Channel) -> None:
        from tslint.dynamic.discovery.checking import check_discovered

        check_discovered(self, channel)


@dataclass(frozen=True)
class ScriptJob(Job):
    command: tuple[str, ...]
    """A file or `-m` and a module, then the arguments."""
    may_repeat = False
    """A second run, on a simulated GPU, would overwrite what the script saved."""

    @property
    def name(self) -> str:
        return self.command[1] if self.command[0] == "-m" else self.command[0]

    def work(self, channel: Channel) -> None:
        from tslint.dynamic.interception.script import check_script

        check_script(self, channel)


@dataclass(frozen=True)
class ArchiveJob(Job):
    path: Path

    @property
    def name(self) -> str:
        return display_path(self.path)

    def work(self, channel: Channel) -> None:
        from tslint.dynamic.saved_models import run_archive

        channel.begin("running the archive")
        channel.send(run_archive(self.path, self.settings))


def settings_entry(
    settings: Settings, model: str, inputs: Sequence[str] = (), method: str = "forward"
) -> str:
    """The TOML that names a model, for the user to correct."""
    table = "models" if (settings.root / "tslint.toml").is_file() else "tool.tslint.models"
    listed = json.dumps(list(inputs or [_SAMPLE_INPUT]), ensure_ascii=False)
    lines = [
        f"[[{table}]]",
        f"model = {json.dumps(model, ensure_ascii=False)}",
        f"inputs = {listed}  # one for each tensor; a name varies, a number is fixed",
    ]
    return "\n".join([*lines, f'method = "{method}"'] if method != "forward" else lines)
