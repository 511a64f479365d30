"""A native runtime in a new interpreter, so that a crash costs one call and spoils no other.

A fork would be cheaper, but the threads of OpenMP and of these runtimes do not survive one.
"""

import os
import pickle
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

Session = Callable[[Sequence[Any]], Sequence[Any]]
"""A loaded file: from its inputs in a row to its outputs in a row."""

_BOOT = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
_KILLED = -9


class NativeError(RuntimeError):
    """What the runtime raised, and what it logged meanwhile."""

    def __init__(self, said: str, log: str = "") -> None:
        super().__init__(said)
        self.log = log


class Crash(NativeError):
    """The runtime took its process with it."""


class Worker:
    def __init__(self, opener: Callable[[], Session]) -> None:
        """`opener` is called in the other process. Raises if the file does not load."""
        self._opener = opener
        self._process: subprocess.Popen[bytes] | None = None
        self._is_used: bool = False
        self._start()

    def __call__(self, inputs: Sequence[Any]) -> list[Any]:
        if self._process is None:
            self._start()
        is_used, self._is_used = self._is_used, True
        try:
            return list(self._ask(list(inputs)))
        except Crash:
            if not is_used:
                raise
        return self(inputs)  # An earlier call may have written over the heap.

    def close(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError, subprocess.TimeoutExpired):
                process.communicate(timeout=5)  # It leaves, and tidies up, when its input ends.
            process.kill()
            process.wait()
            self._log.close()
            self._scratch.cleanup()

    def _start(self) -> None:
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)
        self._is_used = False
        self._process = subprocess.Popen(
            [sys.executable, "-c", _BOOT, *sys.path],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env={**os.environ, **dict.fromkeys(("TMPDIR", "TEMP", "TMP"), self._scratch.name)},
        )
        try:
            self._ask(self._opener)
        except BaseException:
            self.close()
            raise

    def _ask(self, request: object) -> Any:
        process = self._process
        assert process and process.stdin and process.stdout
        start = self._log.seek(0, os.SEEK_END)
        try:
            pickle.dump(request, process.stdin)
            process.stdin.flush()
            answer, said = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            status, log = process.wait(), self._logged(start)
            self.close()
            if status == _KILLED:
                raise MemoryError("the system killed the runtime") from None
            raise Crash(f"its process died of {_cause(status)}", log) from None
        if said is not None:
            raise NativeError(said, self._logged(start))
        return answer

    def _logged(self, start: int) -> str:
        self._log.seek(start)
        return self._log.read().decode(errors="replace")


def _cause(status: int) -> str:
    with suppress(ValueError):
        return signal.Signals(-status).name
    return f"exit status {status:#x}"


def serve() -> None:
    """The worker's loop. It answers each request with (result, None) or (None, error text)."""
    requests, answers = sys.stdin.buffer, os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # What a runtime prints must not get among the answers.
    session = None
    with suppress(EOFError):
        while True:
            request = pickle.load(requests)
            try:
                if session is None:
                    session, answer = request(), None
                else:
                    answer = session(request)
                reply = pickle.dumps((answer, None))
            except Exception as error:
                reply = pickle.dumps((None, str(error) or type(error).__name__))
            answers.write(reply)
            answers.flush()
    os._exit(0)  # A runtime whose heap is spoilt may hang while it shuts down.
