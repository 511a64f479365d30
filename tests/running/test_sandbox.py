import os
import pty
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest

from tslint.dynamic.sandbox import memory
from tslint.dynamic.sandbox.process import OUTPUT_LIMIT

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")

INPUT = "float32[1,3,8,8]"
UNRULY = """
import ctypes, os, subprocess, sys, tempfile, time
SOUND
def segfault():
    ctypes.string_at(0)
def leave():
    sys.exit(3)
def vanish():
    os._exit(0)
class Quitting(Sound):
    def forward(self, x):
        sys.exit(4)
def ask():
    input()
def hoard():
    kept = [torch.ones(2**24) for _ in range(16)]
    time.sleep(60)
def flood():
    for _ in range(50_000):
        print("chatter" * 10)
    os.write(1, b"\\xff raw")
    return Sound()
def hang():
    tempfile.mkstemp()
    helper = subprocess.Popen(["sleep", "600"])
    with open("pids.part", "w") as file:
        print(os.getpid(), helper.pid, file=file)
    os.rename("pids.part", "pids")
    time.sleep(600)
"""


@pytest.fixture
def temp(tmp_path, monkeypatch):
    folder = tmp_path / "temp"
    folder.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def eventually(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z")
    except OSError:
        return True


def test_a_death_costs_only_that_model(lab, temp, capfd):
    lab.file("net.py", UNRULY)
    names = ("segfault", "leave", "vanish", "ask", "Quitting", "flood", "Sound")
    models = [lab.model(f"net.py:{name}", INPUT) for name in names]
    results = list(lab.results(*models, probes=0, jobs=2).values())
    assert [each.verdict for each in results] == ["unchecked"] * 5 + ["ready"] * 2
    words = (
        "while being built, it crashed with SIGSEGV (Segmentation fault) (last at net.py:15)",
        "sys.exit(3)",
        "exit code 0",
        "EOFError",
        "sys.exit(4)",
    )
    for result, expected in zip(results, words, strict=False):
        assert expected in result.reason
    out, err = capfd.readouterr()
    assert not out
    assert "chatter" in err
    assert "is dropped" in err
    assert len(err) < OUTPUT_LIMIT + 1000
    assert not list(temp.iterdir())


def test_a_hang_is_ended_with_all_it_started(lab, temp):
    lab.file("net.py", UNRULY)
    (result,) = lab.results(lab.model("net.py:hang"), timeout=3).values()
    assert "timed out after 3 s" in result.reason
    assert f"(last at net.py:{len(Path('net.py').read_text().splitlines())})" in result.reason
    eventually(lambda: all(map(is_gone, Path("pids").read_text().split())))
    assert not list(temp.iterdir())


def test_a_file_that_dies_at_import_is_tried_once(lab):
    lab.file(
        "net.py",
        "import os\nprint('x', file=open('log', 'a'), flush=True)\nos.abort()\nSOUND\nFROZEN",
    )
    results = lab.results()
    assert ["while being imported" in each.reason for each in results.values()] == [True, True]
    assert Path("log").read_text() == "x\n"


def test_a_model_that_exhausts_memory_is_stopped(lab, monkeypatch):
    lab.file("net.py", UNRULY)
    monkeypatch.setattr(memory, "budget", lambda: memory.used_by(os.getpid()) + 2**29)
    models = [lab.model(f"net.py:{name}", INPUT) for name in ("hoard", "Sound")]
    hoarder, sound = lab.results(*models, probes=0).values()
    assert "ran out of memory" in hoarder.reason
    assert sound.verdict == "ready"


def test_jobs_run_side_by_side(lab):
    lab.file(
        "net.py",
        """
        import os, time
        SOUND
        def meet(own, other):
            open(own, "w").close()
            while not os.path.exists(other):
                time.sleep(0.01)
            return Sound()
        """,
    )
    models = [lab.model(f"net.py:meet{pair}", INPUT) for pair in (("a", "b"), ("b", "a"))]
    results = lab.results(*models, probes=0, jobs=2, timeout=60)
    assert [each.verdict for each in results.values()] == ["ready", "ready"]


def test_without_fork(lab, temp, monkeypatch):
    lab.file("net.py", UNRULY + "FROZEN")
    monkeypatch.delattr(os, "fork")
    models = [lab.model(f"net.py:{name}") for name in ("segfault", "Frozen")]
    crashed, frozen = lab.results(*models, probes=6).values()
    assert "SIGSEGV" in crashed.reason
    assert frozen.verdict == "faulty"
    assert not list(temp.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_an_interrupted_run_leaves_nothing(lab, temp, number):
    lab.file("net.py", UNRULY)
    screen, terminal = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "tslint", "--dynamic", "--no-cache", "--model", "net.py:hang"],
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
    ) as run:
        try:
            eventually(Path("pids").exists)
        finally:
            run.send_signal(number)
    shown = os.read(screen, 2**16).decode(errors="replace")
    os.close(screen)
    os.close(terminal)
    assert run.returncode in (128 + number, -number)
    assert "checking net.py:hang" in shown
    assert "Traceback" not in shown
    eventually(lambda: all(map(is_gone, Path("pids").read_text().split())))
    assert not list(temp.iterdir())
