"""In the parent: runs each job on the revision's code, then on today's, and blames a change."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from functools import partial
from pathlib import Path

from tslint.catalogue.data import CHANGED_RESULTS
from tslint.core.finding import Evidence, Finding, Related, Span
from tslint.core.report import Report
from tslint.core.settings import Settings
from tslint.core.source import overlay
from tslint.dynamic.changes.overlaid import serve
from tslint.dynamic.changes.verdicts import Compared, NotCompared
from tslint.dynamic.records.results import Examination
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.sandbox import Channel, Pool, Task, TaskResult
from tslint.dynamic.subjects.jobs import DiscoveredJob, Job, NamedJob
from tslint.dynamic.subjects.working import work_on
from tslint.locate import span_at

Contents = Mapping[Path, bytes]
_MOST_CHANGES = 12


@dataclass(frozen=True)
class _Change:
    span: Span
    undone: Contents
    """Its file with only this change taken back."""


class Revision:
    """`contents` holds what the revision had in the files that differ now."""

    def __init__(self, contents: Contents, settings: Settings, pool: Pool) -> None:
        self._contents, self._settings, self._pool = contents, settings, pool

    def reports(self, jobs: Sequence[Job]) -> list[Report]:
        """One for each job."""
        with tempfile.TemporaryDirectory(prefix="tslint-") as scratch:
            files = [Path(scratch, str(number)) for number in range(len(jobs))]
            pairs = list(zip(jobs, files, strict=True))
            then = self._pool.run([_task(job, self._contents, file) for job, file in pairs])
            recorded = [(job, file) for job, file in pairs if file.exists()]
            now = iter(self._pool.run([_task(job, {}, file) for job, file in recorded]))
            return [
                self._report(job, file, _answer(next(now) if file.exists() else earlier))
                for (job, file), earlier in zip(pairs, then, strict=True)
            ]

    def _report(self, job: Job, file: Path, answer: Compared | NotCompared) -> Report:
        settings, revision = self._settings, self._settings.against
        if isinstance(answer, NotCompared):
            when = "" if file.exists() else "with that revision's code, "
            text = f"{job.name} was not compared with {revision}: {when}{answer.reason}"
            return Report(errors=(text,)) if isinstance(job, NamedJob) else Report(remarks=(text,))
        if answer.difference is None:
            return Report(remarks=(f"{job.name} agrees with {revision} on {answer.agreed} inputs",))
        changes = [each for path in self._contents for each in self._changes(path, answer)]
        tasks = [_task(job, change.undone, file) for change in changes[:_MOST_CHANGES]]
        answers = map(_answer, self._pool.run(tasks if len(changes) > 1 else ()))
        curing = [c for c, a in zip(changes, answers, strict=False) if getattr(a, "agreed", 0)]
        guilty = next(iter(curing or (changes if len(changes) == 1 else ())), None)
        proof = Evidence(job.name, settings.targets[0], settings.seed, (), answer.given, "")
        given = ", ".join(answer.given)
        finding = Finding.of(
            CHANGED_RESULTS,
            guilty.span if guilty else answer.entry,
            f"{'this change alters' if guilty else 'the changes alter'} the results of {revision}",
            settings.targets,
            status="confirmed",
            related=() if guilty else tuple(Related(each.span, "changed") for each in changes),
            evidence=(replace(proof, message=f"given {given}, {answer.difference}"),),
        )
        return Report((finding,))

    def _changes(self, path: Path, answer: Compared) -> Iterator[_Change]:
        """Those that the failing input ran come first; one in a constructor may be guilty too."""
        if not path.is_file() or path not in {file for file, _ in answer.ran}:
            return
        old, new = (data.splitlines(True) for data in (self._contents[path], path.read_bytes()))
        changes = []
        for kind, old_start, old_end, start, end in SequenceMatcher(None, old, new).get_opcodes():
            if kind != "equal":
                ran = [n for n in range(start + 1, end + 1) if (path, n) in answer.ran]
                undone = b"".join((*new[:start], *old[old_start:old_end], *new[end:]))
                line = ran[0] if ran else min(start + 1, len(new))
                changes.append((not ran, _Change(span_at(path, line), {path: undone})))
        yield from (change for _, change in sorted(changes, key=lambda pair: pair[0]))


def _answer(result: TaskResult) -> Compared | NotCompared:
    for message in result.messages:
        if isinstance(message, Compared | NotCompared):
            return message
    failed = (each for each in result.messages if isinstance(each, Examination))
    reasons = (outcome.unchecked for each in failed for outcome in each.outcomes)
    return NotCompared(next(filter(None, reasons), result.failure) or "there is no such model")


def _task(job: Job, contents: Contents, file: Path) -> Task:
    """Records the results in `file`, or compares with them if they are there."""
    settings = replace(job.settings, save=None, artifact=None, entry_points=())
    if isinstance(job, NamedJob):
        job = replace(job, model=replace(job.model, artifact=None))
    assert isinstance(job, NamedJob | DiscoveredJob)
    return Task(job.name, partial(_work, replace(job, settings=settings), dict(contents), file))


def _work(job: Job, contents: Contents, file: Path, channel: Channel) -> None:
    from tslint.dynamic.changes import results
    from tslint.dynamic.records.artifact import Unchecked
    from tslint.dynamic.subjects import preparing
    from tslint.internals import torchscript

    def watch(subject: Subject, settings: Settings) -> None:
        try:
            if file.exists():
                channel.send(results.compared(subject, settings, file))
            else:
                results.record(subject, settings, file)
        except Unchecked as reason:
            channel.send(NotCompared(str(reason)))

    serve(contents)
    preparing.INSTEAD.append(watch)
    sources = {path: data for path, data in contents.items() if path.suffix == ".py"}
    with overlay(sources), torchscript.public_names_lent():
        work_on(job, channel)
