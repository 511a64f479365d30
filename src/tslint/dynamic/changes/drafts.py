"""Runs a job on other contents of some files, and records or compares its eager results."""

import hashlib
import os
import sys
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from tslint.core.settings import Settings
from tslint.core.source import overlay
from tslint.dynamic.changes.observed import Observed
from tslint.dynamic.changes.overlaid import SOURCES, serve
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.sandbox import Channel, Task
from tslint.dynamic.subjects.jobs import Job
from tslint.dynamic.subjects.working import work_on
from tslint.fix.proof import Contents
from tslint.locate import is_installed, resolved

Stage = Literal["survey", "record", "compare"]
"""The later code may first propose inputs. The earlier code is recorded, and the later compared."""


@dataclass(frozen=True)
class Draft:
    """One state of the source."""

    contents: Contents
    records: Path
    """A folder, with one in it for each model."""
    stage: Stage
    is_fix: bool
    """Whether it is a fix, which must also keep rounding, `state_dict` keys and training."""
    _opened: set[str] = field(default_factory=set, init=False, compare=False)

    @property
    def wants_export(self) -> bool:
        return self.is_fix

    def task(self, job: Job) -> Task:
        return Task(job.name, partial(self._work, replace(job, watcher=self)))

    def change_in(self, subject: Subject, settings: Settings) -> Observed | None:
        from tslint.dynamic.changes import behaviour

        name = f"{subject.name} {settings.targets}"  # A script may export one model in two ways.
        folder = self.records / hashlib.sha256(name.encode()).hexdigest()[:16]
        if self.stage == "compare" and not behaviour.has_record(folder):
            return None
        folder.mkdir(exist_ok=True)
        try:
            with behaviour.benched(subject, settings, folder) as bench:
                if self.stage == "survey":
                    return replace(behaviour.surveyed(bench), read_files=self._files_read())
                if self.stage == "record":
                    return behaviour.record(bench, is_fix=self.is_fix)
                return behaviour.compared(bench, self.contents if self.is_fix else None)
        except Unchecked as error:
            return Observed(failure=error.reason)
        except Exception as error:
            return Observed(failure=raised.summary(error))

    def _work(self, job: Job, channel: Channel) -> None:
        from tslint.internals import torchscript

        serve(self.contents)
        if self.stage == "survey":
            sys.addaudithook(self._note_opened)
        sources = {path: data for path, data in self.contents.items() if path.suffix in SOURCES}
        # Today's code gets no help: if it does not import on this torch, it agrees with nothing.
        is_lent = self.is_fix or self.stage == "record" or self.contents
        with overlay(sources), torchscript.public_names_lent() if is_lent else nullcontext():
            work_on(job, channel)

    def _note_opened(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and isinstance(arguments[0], str | bytes | os.PathLike):
            self._opened.add(str(Path(os.fsdecode(arguments[0])).absolute()))

    def _files_read(self) -> frozenset[Path]:
        namespaces = (getattr(each, "__dict__", {}) for each in list(sys.modules.values()))
        names = (*self._opened, *(each.get("__file__") for each in namespaces))
        own = (each for each in names if isinstance(each, str) and not is_installed(each))
        return frozenset(map(resolved, own))
