"""Does a job in a child. The parent imports this module, so torch is imported only within."""

from functools import partial

from tslint.dynamic.sandbox import CHANNEL, Channel, Task
from tslint.dynamic.subjects.jobs import (
    ArchiveJob,
    DiscoveredJob,
    Job,
    NamedJob,
    ScriptJob,
    Simulation,
)


def task_of(job: Job) -> Task:
    return Task(job.name, partial(work_on, job), job.group)


def work_on(job: Job, channel: Channel) -> None:
    from tslint.dynamic.runtime.device import is_simulated
    from tslint.dynamic.runtime.recovery import surviving_dead_gpu

    CHANNEL.set(channel)
    with surviving_dead_gpu(job.settings, channel, may_repeat=job.may_repeat):
        channel.send(Simulation(is_simulated(job.settings)))
        _dispatch(job, channel)


def _dispatch(job: Job, channel: Channel) -> None:
    match job:
        case NamedJob():
            from tslint.dynamic.subjects.named import check_named

            check_named(job, channel)
        case DiscoveredJob():
            from tslint.dynamic.subjects.discovery.checking import check_discovered

            check_discovered(job, channel)
        case ScriptJob():
            from tslint.dynamic.subjects.interception.script import check_script

            check_script(job, channel)
        case ArchiveJob():
            from tslint.dynamic.files.alone.archive import run_archive

            channel.begin("running the archive")
            channel.send(run_archive(job.path, job.settings))
