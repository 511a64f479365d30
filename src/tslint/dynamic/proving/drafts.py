"""Runs a job in a child that sees scratch copies of some files in place of the real ones."""

import hashlib
import itertools
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from tslint.core.settings import Settings
from tslint.core.source import overlay
from tslint.dynamic.jobs import Job
from tslint.dynamic.overlaid import serve
from tslint.dynamic.sandbox import Channel, Task
from tslint.dynamic.subject import Subject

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
        from tslint.dynamic.building import subjects
        from tslint.internals import torchscript

        serve(self.contents)
        subjects.WATCHERS.append(self._record)
        with overlay(self.contents), torchscript.public_names_lent():
            self.job.task().work(channel)

    def _record(self, subject: Subject, settings: Settings) -> None:
        from tslint.dynamic import raised
        from tslint.dynamic.artifact import Unchecked
        from tslint.dynamic.proving import behaviour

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
            objection = f"the fixed model fails: {str(reason).partition('; give one')[0]}"
        except Exception as error:
            objection = f"{subject.name} could not be compared: {raised.summary(error)}"
        if objection:
            file.with_suffix(OBJECTION).write_text(objection, encoding="utf-8")
