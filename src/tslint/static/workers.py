"""Runs the analyser over many files: on a deep stack, and on several cores where that pays."""

import contextvars
import gc
import os
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from types import ModuleType

from tslint.analysis.named_model import NamedModel
from tslint.analysis.source.fragment import without_validation
from tslint.core.settings import Settings
from tslint.static.analyser import Analyser
from tslint.static.result import FileResult

# Room for code nested up to the stated limit. LibCST's parser crashes when the stack runs out.
# Windows takes any size below 256 MiB.
_STACK_BYTES = 255 * 2**20
_RECURSION_LIMIT = 30_000
# Each worker parses the shared helpers again, which only a large run earns back.
_FILES_PER_WORKER = 200
_FILES_PER_ASKED_WORKER = 16
_FILES_PER_TASK = 32
_MOST_WORKERS = 61  # On Windows, `ProcessPoolExecutor` refuses more.
_OBJECTS_PER_COLLECTION = 1_000_000

_worker_analyser: Analyser | None = None


def analyse_files(
    paths: Sequence[Path], settings: Settings, shown: frozenset[Path] | None
) -> list[FileResult]:
    count = _worker_count(len(paths), settings.jobs)
    if count < 2:
        return _on_deep_stack(Analyser(settings, shown).analyse, paths)
    from concurrent.futures import ProcessPoolExecutor

    tasks = [paths[at : at + _FILES_PER_TASK] for at in range(0, len(paths), _FILES_PER_TASK)]
    with ExitStack() as cleanup:
        with _users_code_hidden():
            pool = ProcessPoolExecutor(count, initializer=_start_worker, initargs=(settings, shown))
            cleanup.callback(pool.shutdown, cancel_futures=True)
            batches = pool.map(_work, tasks)  # This starts the workers.
        return [result for results in batches for result in results]


def analyse_model(path: Path, model: NamedModel, settings: Settings) -> FileResult:
    return _on_deep_stack(partial(Analyser(settings).analyse, model=model), [path])[0]


@contextmanager
def _users_code_hidden() -> Iterator[None]:
    """Keeps a worker that is not forked, as on Windows and macOS, from running the user's code.

    It would run the script that called the API again, and take a file such as `signal.py` in the
    working directory for the standard library's. Python 3.10 has no switch for the second.
    """
    main, safe_path = sys.modules["__main__"], os.environ.get("PYTHONSAFEPATH")
    sys.modules["__main__"] = ModuleType("__main__")
    os.environ["PYTHONSAFEPATH"] = "1"
    try:
        yield
    finally:
        sys.modules["__main__"] = main
        if safe_path is None:
            del os.environ["PYTHONSAFEPATH"]
        else:
            os.environ["PYTHONSAFEPATH"] = safe_path


def _worker_count(files: int, jobs: int | None) -> int:
    if "torch" in sys.modules:
        return 1  # Its threads make a fork unsafe.
    if jobs is not None:
        return min(jobs, files // _FILES_PER_ASKED_WORKER, _MOST_WORKERS)
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, files // _FILES_PER_WORKER, 8)


def _start_worker(settings: Settings, shown: frozenset[Path] | None) -> None:
    global _worker_analyser
    gc.disable()
    _worker_analyser = Analyser(settings, shown)


def _work(paths: Sequence[Path]) -> list[FileResult]:
    assert _worker_analyser is not None
    return _on_deep_stack(_worker_analyser.analyse, paths)


def _on_deep_stack(
    analyse: Callable[[Path], FileResult], paths: Sequence[Path]
) -> list[FileResult]:
    results: list[FileResult] = []
    failures: list[BaseException] = []

    def work() -> None:
        try:
            for path in paths:
                results.append(analyse(path))
                if gc.get_count()[0] > _OBJECTS_PER_COLLECTION:
                    gc.collect(0)  # Only runs make cycles, and what was there before has none.
        except BaseException as error:
            failures.append(error)

    limit = sys.getrecursionlimit()
    stack = threading.stack_size(_STACK_BYTES)
    sys.setrecursionlimit(max(limit, _RECURSION_LIMIT))
    try:
        context = contextvars.copy_context()
        thread = threading.Thread(target=context.run, args=(_with_room, work), daemon=True)
        with without_validation():
            thread.start()
            while thread.is_alive():
                thread.join(0.2)  # On Windows, Ctrl-C does not end a wait.
    finally:
        threading.stack_size(stack)
        sys.setrecursionlimit(limit)
    if failures:
        raise failures[0]
    return results


def _with_room(work: Callable[[], None]) -> None:
    work()


# CPython maps frames in small chunks and unmaps each when it empties, which a recursion that
# hovers at a chunk's edge pays for on every call. One outsize frame gets a chunk that lasts.
_with_room.__code__ = _with_room.__code__.replace(co_stacksize=2**17)
