"""Windows and macOS, as far as Linux can play them: each child is a new interpreter."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tslint.dynamic.sandbox import Channel, Task, process
from tslint.dynamic.sandbox.process import Child

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it plays the others")


def test_a_script_is_checked_with_no_fork(lab, monkeypatch):
    lab.file("export.py", "FROZEN\ntorch.jit.trace(Frozen().eval(), torch.ones(1, 3, 8, 8))")
    monkeypatch.delattr(os, "fork")
    (lab.folder / "site").mkdir()
    (lab.folder / "site/sitecustomize.py").write_text("import os\ndel os.fork")
    monkeypatch.setenv("PYTHONPATH", str(lab.folder / "site"), prepend=os.pathsep)
    (result,) = lab.results(run="export.py", probes=6).values()
    assert result.verdict == "faulty"


def test_windows_ends_a_child_without_signals_even_if_taskkill_fails(tmp_path, monkeypatch):
    taskkill = tmp_path / "taskkill"
    taskkill.write_text(f'#!/bin/sh\necho "$@" > {tmp_path}/asked\nexit 1\n')
    taskkill.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    child = Child(Task("sleeper", time.sleep), timeout=1)
    with monkeypatch.context() as windows:
        windows.setattr(process, "_BOOT", "import time; time.sleep(600)  # {}")
        windows.setattr(sys, "platform", "win32")
        windows.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0, raising=False)
        windows.delattr(os, "killpg")
        child.start(fork=False, threads=1)
        child.stop("timed out")
        result = child.poll()
        child.close()
    assert "timed out" in result.failure
    assert (tmp_path / "asked").read_text().split() == ["/F", "/T", "/PID", str(child.pid)]


def test_a_crash_is_named_on_each_system():
    assert process._describe(0xC0000005) == "crashed with status 0xC0000005"
    assert process._describe(-signal.SIGSEGV).startswith("crashed with SIGSEGV")
    assert process._describe(3).endswith("exit code 3")


def test_a_message_that_is_still_locked_arrives_at_the_next_look(tmp_path, monkeypatch):
    def locked(path):
        raise PermissionError(path)

    Channel(tmp_path).send("hello")
    listener = Channel(tmp_path)
    with monkeypatch.context() as windows:
        windows.setattr(Path, "read_bytes", locked)
        assert listener.receive() == []
    assert listener.receive() == ["hello"]
