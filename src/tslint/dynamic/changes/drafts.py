"""Runs a job in a child that sees scratch copies of some files in place of the real ones."""

import hashlib
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tslint.core.settings import Settings
from tslint.core.source import overlay
from tslint.dynamic.changes.overlaid import serve
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.sandbox import Channel, Task
from tslint.dynamic.subjects.jobs import Job
from tslint.dynamic.subjects.working import work_on

RECORD, OBJECTION = ".behaviour", ".objection"


@dataclass(frozen=True)
class DraftJob:
    """Leaves in `folder` a record of each model, and an objection if it differs from `earlier`."""

    job: Job
    contents: Mapping[Path, bytes]
    folder: Path
    earlier: Path | None

    def task(self) -> Task:
        return Task(self.job.name, self._work)

    def _work(self, channel: Channel) -> None:
        from tslint.dynamic.subjects import preparing
        from tslint.internals import torchscript

        serve(self.contents)
        preparing.WATCHERS.append(self._record)
        with overlay(self.contents), torchscript.public_names_lent():
            work_on(self.job, channel)

    def _record(self, subject: Subject, settings: Settings) -> None:
        from tslint.dynamic.changes import behaviour
        from tslint.dynamic.records import raised
        from tslint.dynamic.records.artifact import Unchecked

        # The models of a script are named by their line, which a fix may shift.
        stem = hashlib.sha256(re.sub(r":\d+", "", subject.name).encode()).hexdigest()[:16]
        files = (self.folder / f"{stem}-{number}{RECORD}" for number in itertools.count())
        file = next(each for each in files if not each.exists())
        earlier = self.earlier and self.earlier / file.name
        if earlier and not earlier.exists():
            return
        try:
            objection = behaviour.record(subject, settings, file, earlier)
        except Unchecked as reason:
            objection = f"the fixed model fails: {reason.reason}"
        except Exception as error:
            objection = f"{subject.name} could not be compared: {raised.summary(error)}"
        if objection:
            file.with_suffix(OBJECTION).write_text(objection, encoding="utf-8")
