"""Runs tasks side by side, each in a child of its own."""

import os
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from tslint.dynamic.sandbox import memory
from tslint.dynamic.sandbox.process import Child
from tslint.dynamic.sandbox.progress import Display
from tslint.dynamic.sandbox.signals import signals_deferred
from tslint.dynamic.sandbox.task import Repeat, Task, TaskResult

_POLL_SECONDS = 0.01
_BYTES_PER_JOB = 2 * 2**30
_MOST_JOBS = 8


@dataclass(frozen=True)
class Pool:
    timeout: float
    fork: bool
    jobs: int | None = None
    single_threaded: bool = False
    """Whether to use one thread: a forked child hangs in OpenMP if its parent has used it."""
    bar: bool = True
    uses_torch: bool = True

    def run(
        self, tasks: Sequence[Task], on_end: Callable[[int, TaskResult], str] = lambda *_: ""
    ) -> list[TaskResult]:
        """Run the tasks, and return their results in the same order.

        `on_end` gets each as it comes, with its task's index, and gives the text to show for it.
        """
        if not tasks:
            return []
        budget = memory.budget()
        jobs = min(len(tasks), self.jobs or _default_jobs(budget))
        threads = 1 if self.single_threaded else max(1, _cores() // jobs)
        threads *= self.uses_torch
        waiting = deque(enumerate(tasks))
        running: dict[int, Child] = {}
        outcomes: dict[int, TaskResult] = {}
        repeats: dict[int, Repeat] = {}
        with signals_deferred() as signals:
            display = Display(len(tasks), bar=self.bar)
            try:
                while (waiting or running) and not signals:
                    while waiting and len(running) < jobs:
                        index, task = waiting.popleft()
                        if doomed := _group_failure(task, tasks, outcomes):
                            outcomes[index] = doomed
                            display.write(on_end(index, doomed))
                            continue
                        running[index] = Child(task, self.timeout, repeats.get(index))
                        running[index].start(fork=self.fork, threads=threads)
                    display.update(len(outcomes), [each.task.label for each in running.values()])
                    time.sleep(_POLL_SECONDS)
                    _relieve_memory(list(running.values()), budget)
                    for index, child, outcome in _ended(running, display):
                        repeat = next(iter(outcome.of(Repeat)), None)
                        if repeat and not child.is_repeat:
                            repeats[index] = repeat
                            waiting.appendleft((index, child.task))
                        else:
                            outcomes[index] = outcome
                            display.write(on_end(index, outcome))
            finally:
                for child in running.values():
                    child.close()
                display.close()
        return [outcomes[index] for index in range(len(tasks))]


def _group_failure(
    task: Task, tasks: Sequence[Task], done: dict[int, TaskResult]
) -> TaskResult | None:
    """An earlier failure that the task would repeat, such as its file hanging at import."""
    deaths = (outcome for index, outcome in done.items() if tasks[index].group == task.group)
    return next((outcome for outcome in deaths if outcome.is_shared and task.group), None)


def _ended(running: dict[int, Child], display: Display) -> Iterator[tuple[int, Child, TaskResult]]:
    for index, child in list(running.items()):
        outcome = child.poll()
        display.write(child.new_output())
        if outcome:
            running.pop(index).close()
            yield index, child, outcome


def _relieve_memory(children: list[Child], budget: float) -> None:
    used = {child: memory.used_by(child.pid) for child in children}
    if sum(used.values()) > budget:
        largest = max(used, key=used.__getitem__)
        largest.stop(
            f"ran out of memory at {used[largest] / 2**30:.1f} GiB; "
            "try smaller inputs, or fewer --jobs"
        )


def _cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def _default_jobs(budget: float) -> int:
    return max(1, int(min(_cores(), _MOST_JOBS, budget / _BYTES_PER_JOB)))
