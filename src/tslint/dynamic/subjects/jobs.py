"""The pieces of work that children do, and the messages that they send back."""

import json
import re
import shlex
import sys
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Protocol

from tslint.audit import is_runnable
from tslint.core.errors import UsageError
from tslint.core.files import display_path
from tslint.core.finding import Finding, ModuleClass
from tslint.core.report import Report
from tslint.core.settings import ModelSettings, Settings
from tslint.dynamic.files.formats import named_target
from tslint.dynamic.records import specs
from tslint.dynamic.records.results import Change
from tslint.dynamic.records.specs import parse_reference
from tslint.dynamic.records.subject import Subject

_SAMPLE_INPUT = "float32[batch,3,height=224,width=224]"


@dataclass(frozen=True)
class Simulation:
    """A child's first message: only a child may ask CUDA whether there is a GPU."""

    is_simulated: bool


@dataclass(frozen=True)
class ExpectedModel:
    """Says that an examination of this model will follow, unless the child dies."""

    name: str
    targets: tuple[str, ...]


@dataclass(frozen=True)
class Unimportable:
    """Says that the file failed at import, so that its other classes need not be tried."""


class Watcher(Protocol):
    """An observer of each model of a job, whichever way that came in."""

    @property
    def wants_export(self) -> bool: ...

    def change_in(self, subject: Subject, settings: Settings) -> Change | None: ...


@dataclass(frozen=True)
class Job(ABC):
    settings: Settings
    suspects: tuple[Finding, ...]
    watcher: Watcher | None = field(default=None, kw_only=True)
    may_repeat: ClassVar[bool] = True

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def group(self) -> str | None:
        return None


@dataclass(frozen=True)
class NamedJob(Job):
    model: ModelSettings

    @property
    def name(self) -> str:
        return self.model.model

    @property
    def group(self) -> str:
        return str(self.model.root / parse_reference(self.name).place)


@dataclass(frozen=True)
class DiscoveredJob(Job):
    found: ModuleClass

    @property
    def name(self) -> str:
        return f"{self.group}:{self.found.name}"

    @property
    def group(self) -> str:
        return display_path(self.found.path, self.settings.root)


@dataclass(frozen=True)
class ScriptJob(Job):
    command: tuple[str, ...]
    """A file or `-m` and a module, then the arguments."""
    may_repeat = False
    """A script runs once: a second run, on a simulated GPU, would overwrite what it saved."""

    @property
    def name(self) -> str:
        return self.command[1] if self.command[0] == "-m" else self.command[0]


@dataclass(frozen=True)
class ArchiveJob(Job):
    path: Path

    @property
    def name(self) -> str:
        return display_path(self.path)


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


def named_jobs(report: Report, settings: Settings, archives: Sequence[Path]) -> Iterator[Job]:
    specs.parse_inputs(settings.inputs)
    if settings.run is not None:
        yield ScriptJob(settings, report.findings, _command(settings.run))
    for model in settings.models:
        specs.validate(model)
        targets = (named_target(model.artifact).name,) if model.artifact else settings.targets
        yield NamedJob(replace(settings, targets=targets), report.findings, model)
    for path in filter(is_runnable, archives):
        yield ArchiveJob(settings, (), path)


def _command(text: str) -> tuple[str, ...]:
    try:
        words = shlex.split(text.replace("\\", "\\\\") if sys.platform == "win32" else text)
    except ValueError as error:
        raise UsageError(f"--run {text!r}: {str(error).lower()}; quote it as for a shell") from None
    if words and re.fullmatch(r"python[\d.]*(\.exe)?", Path(words[0]).name):
        words = words[1:]
    if words in ([], ["-m"]):
        raise UsageError("--run needs a script, such as --run 'export.py --weights best.pt'")
    if words[0] != "-m" and not Path(words[0]).is_file():
        raise UsageError(f"--run: there is no script {words[0]}; give its path from here")
    return tuple(words)
