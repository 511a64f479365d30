"""Runs a job on other contents of some files, and records or compares its eager results."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from tslint.core.settings import Settings
from tslint.core.source import overlay
from tslint.dynamic.changes.overlaid import SOURCES, serve
from tslint.dynamic.records import raised
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.results import Change
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.sandbox import Channel, Task
from tslint.dynamic.subjects.jobs import Job
from tslint.dynamic.subjects.working import work_on
from tslint.fix.proof import Contents


@dataclass(frozen=True)
class Draft:
    """One state of the source. The earlier one makes the records that a later one is held to."""

    contents: Contents
    records: Path
    """A folder, with a file for each model."""
    is_earlier: bool
    is_fix: bool
    """Whether it is a fix, which must also keep rounding, `state_dict` keys and training."""

    @property
    def wants_export(self) -> bool:
        return self.is_fix

    def task(self, job: Job) -> Task:
        return Task(job.name, partial(self._work, replace(job, watcher=self)))

    def change_in(self, subject: Subject, settings: Settings) -> Change | None:
        from tslint.dynamic.changes import behaviour

        name = f"{subject.name} {settings.targets}"  # A script may export one model in two ways.
        file = self.records / hashlib.sha256(name.encode()).hexdigest()[:16]
        if not (self.is_earlier or file.exists()):
            return None
        try:
            with behaviour.benched(subject, settings, self.records) as bench:
                if self.is_earlier:
                    return behaviour.record(bench, file, is_fix=self.is_fix)
                return behaviour.compared(bench, file, is_fix=self.is_fix)
        except Unchecked as error:
            return Change(failure=error.reason)
        except Exception as error:
            return Change(failure=raised.summary(error))

    def _work(self, job: Job, channel: Channel) -> None:
        from tslint.internals import torchscript

        serve(self.contents)
        sources = {path: data for path, data in self.contents.items() if path.suffix in SOURCES}
        with overlay(sources), torchscript.public_names_lent():
            work_on(job, channel)
