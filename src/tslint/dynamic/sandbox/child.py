"""The child process of a task: it detaches from the terminal, does the work, and exits."""

import contextlib
import faulthandler
import gc
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path
from typing import NoReturn

from tslint.dynamic.sandbox.task import (
    OUTPUT_FILE,
    STACK_FILE,
    TASK_FILE,
    TEMP_FOLDER,
    Channel,
    Finished,
    Task,
)
from tslint.locate import fenced

_TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")
_users_temp: dict[str, str] = {}


def users_environment() -> dict[str, str]:
    """The environment with the user's own temporary folder, where compilers keep their caches."""
    return {**os.environ, **_users_temp}


@fenced
def live(task: Task, folder: Path, parent: int, threads: int) -> NoReturn:
    """Run the task and exit, so that a forked child cannot run on into its parent's code."""
    try:
        gc.freeze()  # Walking the parent's objects would copy every page that holds one.
        _detach(folder, parent)
        channel = Channel(folder)
        me, crash = os.getpid(), None
        try:
            if threads:  # 0 for a task that does without torch.
                _limit_threads(threads)
            channel.restart_clock()
            task.work(channel)
        except KeyboardInterrupt:  # Only the model can have raised it.
            os.kill(os.getpid(), signal.SIGINT)
        except BaseException as error:
            if os.environ.get("TSLINT_TRACEBACK"):
                traceback.print_exc()
            crash = "".join(traceback.format_exception_only(error)).strip()
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        if os.getpid() == me:
            channel.send(Finished(crash))
    finally:
        os._exit(0)


def _detach(folder: Path, parent: int) -> None:
    if sys.platform != "win32":
        import resource

        os.setsid()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
    threading.Thread(target=_exit_with_parent, args=(parent, folder), daemon=True).start()
    with contextlib.suppress(OSError):
        # If memory runs out after all, the kernel takes this process first.
        Path("/proc/self/oom_score_adj").write_text("1000")
    _record_last_stack(folder / STACK_FILE)
    _redirect(folder / OUTPUT_FILE)
    _users_temp.update(dict.fromkeys(_TEMP_VARIABLES, str(folder.parent)) | _users_temp)
    tempfile.tempdir = str(folder / TEMP_FOLDER)
    os.environ.update(dict.fromkeys(_TEMP_VARIABLES, tempfile.tempdir))
    os.environ.setdefault("MPLBACKEND", "agg")  # `plt.show()` would wait for ever.


def _record_last_stack(path: Path) -> None:
    """Dump the stack on a crash or SIGTERM, so that the parent can name the line."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT)
    faulthandler.disable()
    faulthandler.enable(descriptor, all_threads=False)
    if sys.platform != "win32":
        faulthandler.unregister(signal.SIGTERM)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        faulthandler.register(signal.SIGTERM, descriptor, all_threads=False, chain=True)


def _redirect(output: Path) -> None:
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    descriptor = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.stdout, sys.stderr = (
        # Line ends are translated once, when the parent passes the text on.
        os.fdopen(number, "w", 1, "utf-8", "backslashreplace", "\n", closefd=False)
        for number in (1, 2)
    )


def _exit_with_parent(parent: int, folder: Path) -> None:
    """Clean up after a parent that was killed outright."""
    if sys.platform == "win32":
        import _winapi

        # There, `getppid` goes on naming a parent that is gone.
        _winapi.WaitForSingleObject(
            _winapi.OpenProcess(_winapi.SYNCHRONIZE, False, parent), _winapi.INFINITE
        )
        shutil.rmtree(folder, ignore_errors=True)
        kill_on_windows(os.getpid())
        os._exit(1)
    else:
        while os.getppid() == parent:
            time.sleep(0.5)
        shutil.rmtree(folder, ignore_errors=True)
        os.killpg(0, signal.SIGKILL)


def kill_on_windows(pid: int) -> None:
    """Kill a process tree. In a virtual environment, the real Python is a child process."""
    with contextlib.suppress(OSError):
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True)


def _limit_threads(threads: int) -> None:
    import torch

    if threads == 1 or threads < torch.get_num_threads():
        torch.set_num_threads(threads)


def main() -> None:
    """The entry of a child that was not forked."""
    folder, parent, threads = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])

    def work(channel: Channel) -> None:
        pickle.loads((folder / TASK_FILE).read_bytes()).work(channel)

    live(Task("", work), folder, parent, threads)
