"""Runs a job in a child that sees scratch copies of some files in place of the real ones."""

import hashlib
import importlib.machinery
import itertools
import linecache
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import CodeType

from tslint.core.settings import Settings
from tslint.core.source import decode_source, overlay
from tslint.dynamic.jobs import Job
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

        _serve(self.contents)
        subjects.WATCHERS.append(self._record)
        with overlay(self.contents):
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


def _serve(contents: Mapping[Path, bytes]) -> None:
    """Imports get these contents, and so does TorchScript, which reads source through `inspect`."""
    loader = importlib.machinery.SourceFileLoader
    get_code = loader.get_code

    def scratch_code(self: importlib.machinery.SourceFileLoader, name: str) -> CodeType | None:
        data = contents.get(Path(self.path).resolve())
        if data is None:
            return get_code(self, name)
        _remember(self.path, data)
        return compile(data, self.path, "exec", dont_inherit=True)

    loader.get_code = scratch_code  # type: ignore[method-assign, assignment]
    for path, data in contents.items():
        _remember(str(path), data)


def _remember(name: str, data: bytes) -> None:
    lines = [f"{line}\n" for line in decode_source(Path(name), data).lines]
    linecache.cache[name] = (len(data), None, lines, name)  # With no time, it is never stale.
