"""The parent's side of one child: start it, listen to it, and leave nothing of it behind."""

import codecs
import contextlib
import os
import pickle
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

from tslint import locate
from tslint.core.files import display_path
from tslint.dynamic.sandbox import child
from tslint.dynamic.sandbox.task import (
    OUTPUT_FILE,
    REPEAT_FILE,
    STACK_FILE,
    TASK_FILE,
    TEMP_FOLDER,
    Channel,
    Extension,
    Finished,
    Repeat,
    Stage,
    Task,
    TaskResult,
)

OUTPUT_LIMIT = 200_000
"""Bytes of a child's prints that are passed on."""

_START_SECONDS = 120
"""Time allowed for importing torch, which does not count against the model's timeout."""
_GRACE_SECONDS = 1.0
_WINDOWS_CRASH = 0xC0000000
"""Windows has no signals for crashes, but exit codes from this one up."""
_BOOT = "import sys; sys.path[:] = sys.argv[4:]; from {} import main; main()"


class Child:
    def __init__(self, task: Task, timeout: float, repeat: Repeat | None = None) -> None:
        self.task = task
        self.is_repeat = repeat is not None
        self.pid = 0
        self._timeout = timeout
        self._deadline = time.monotonic() + timeout + _START_SECONDS
        self._folder = Path(tempfile.mkdtemp(prefix="tslint-"))
        self._channel = Channel(self._folder)
        self._messages: list[object] = []
        self._finished: Finished | None = None
        self._stage = Stage("starting", is_shared=False)
        self._failure: str | None = None
        self._status: int | None = None
        self._spawned: subprocess.Popen[bytes] | None = None
        self._printed = 0
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        if repeat:
            (self._folder / REPEAT_FILE).write_text(repeat.reason, encoding="utf-8")

    def start(self, *, fork: bool, threads: int) -> None:
        (self._folder / TEMP_FOLDER).mkdir()
        (self._folder / OUTPUT_FILE).touch()
        parent = os.getpid()
        if fork:
            sys.stdout.flush()
            sys.stderr.flush()
            with warnings.catch_warnings():
                # Python warns of any thread, the idle ones of BLAS included.
                warnings.simplefilter("ignore", DeprecationWarning)
                self.pid = os.fork()
            if not self.pid:
                child.live(self.task, self._folder, parent, threads)
            return
        (self._folder / TASK_FILE).write_bytes(pickle.dumps(self.task))
        boot = [sys.executable, "-c", _BOOT.format(child.__name__)]
        arguments = [str(self._folder), str(parent), str(threads), *sys.path]
        flags = 0
        if sys.platform == "win32":  # As `setsid` does elsewhere, this keeps Ctrl-C from the child.
            flags = subprocess.CREATE_NEW_PROCESS_GROUP
        self._spawned = subprocess.Popen(
            [*boot, *arguments], stdout=subprocess.DEVNULL, creationflags=flags
        )
        self.pid = self._spawned.pid

    def poll(self) -> TaskResult | None:
        """The task's result, or None while the child is still running."""
        has_ended = self._has_ended(wait=False)
        for message in self._channel.receive():
            if isinstance(message, Finished):
                self._finished = message
            elif isinstance(message, Stage):
                self._stage = message
            elif isinstance(message, Extension):
                self._deadline = time.monotonic() + self._timeout + message.seconds
            else:
                self._messages.append(message)
        messages = tuple(self._messages)
        if self._finished:
            crash = self._finished.crash
            return TaskResult(messages, crash and f"internal error: {crash}", bool(crash))
        if has_ended:
            how = self._failure or _describe(self._status or 0)
            failure = f"while {self._stage.action}, it {how}{self._last_line()}"
            return TaskResult(messages, failure, is_shared=self._stage.is_shared)
        if time.monotonic() > self._deadline:
            self.stop(f"timed out after {self._timeout:g} s; if it is only slow, raise --timeout")
        return None

    def new_output(self) -> str:
        """What the child has printed since the last call, up to the limit."""
        path = self._folder / OUTPUT_FILE
        try:
            if self._printed > OUTPUT_LIMIT:
                os.truncate(path, 0)
                return ""
            with path.open("rb") as file:
                file.seek(self._printed)
                data = file.read(OUTPUT_LIMIT + 1 - self._printed)
        except OSError:
            return ""
        self._printed += len(data)
        text = self._decoder.decode(data)
        if self._printed > OUTPUT_LIMIT:
            text += f"\ntslint: further output of {self.task.label} is dropped\n"
        return text

    def stop(self, reason: str | None = None) -> None:
        """End the child and whatever it started."""
        self._failure = self._failure or reason
        if not self.pid:
            return
        if sys.platform == "win32":
            if self._spawned and not self._has_ended(wait=False):
                child.kill_on_windows(self.pid)
                self._spawned.kill()  # Should that have failed, the wait below would never end.
        else:
            # Asked first, a child that has children of its own takes them along.
            self._signal(signal.SIGTERM)
            patience = time.monotonic() + (0 if self._finished else _GRACE_SECONDS)
            while not self._has_ended(wait=False) and time.monotonic() < patience:
                time.sleep(0.005)
            self._signal(signal.SIGKILL)
            with contextlib.suppress(OSError):
                os.killpg(self.pid, signal.SIGKILL)
        self._has_ended(wait=True)

    def close(self) -> None:
        self.stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _last_line(self) -> str:
        with contextlib.suppress(OSError):
            stack = (self._folder / STACK_FILE).read_text(errors="replace")
            # Unlike a traceback, this dump has the innermost frame first.
            if site := locate.users_site(reversed(locate.printed_frames(stack))):
                return f" (last at {display_path(Path(site.file))}:{site.line})"
        return ""

    def _signal(self, number: int) -> None:
        if self._status is None:
            with contextlib.suppress(OSError):
                os.kill(self.pid, number)

    def _has_ended(self, *, wait: bool) -> bool:
        if self._status is None and self._spawned:
            self._status = self._spawned.wait() if wait else self._spawned.poll()
        elif self._status is None:
            try:
                pid, status = os.waitpid(self.pid, 0 if wait else os.WNOHANG)
            except ChildProcessError:  # The caller ignores SIGCHLD.
                pid, status = self.pid, 0
            if pid:
                self._status = os.waitstatus_to_exitcode(status)
        return self._status is not None


def _describe(status: int) -> str:
    if status >= _WINDOWS_CRASH:
        return f"crashed with status 0x{status:08X}"
    if status >= 0:
        return f"ended its process with exit code {status}"
    name = next((known.name for known in signal.Signals if known == -status), f"signal {-status}")
    if name == "SIGKILL":
        return "was killed by SIGKILL, most likely for want of memory; try smaller inputs"
    return f"crashed with {name} ({signal.strsignal(-status)})"
