"""The static pass under the limits of Windows and macOS, which stand-ins impose where needed."""

import errno
import multiprocessing
import os
import subprocess
import sys
import threading

import pytest

from tslint.cli.arguments import parse_arguments
from tslint.cli.streams import Sink
from tslint.static.workers import _worker_count


def test_the_stack_is_one_that_windows_allows(folder, monkeypatch):
    def stack_size(size, real=threading.stack_size):
        if size and not 0x8000 <= size < 0x10000000:  # From CPython's Python/thread_nt.h.
            raise ValueError(f"size not valid: {size} bytes")
        return real(size)

    monkeypatch.setattr(threading, "stack_size", stack_size)
    folder.model()
    assert folder.found() == ["net.py:7 TSL401"]


UNGUARDED_SCRIPT = """
    import multiprocessing, os, tslint
    print("ran", flush=True)
    multiprocessing.set_start_method({method!r})
    started, start = [], multiprocessing.process.BaseProcess.start
    multiprocessing.process.BaseProcess.start = lambda self: started.append(start(self))
    os.chdir("models")
    parallel, serial = (tslint.lint(".", jobs=jobs, cache=False) for jobs in (2, 1))
    print(bool(started), parallel == serial, len(parallel.findings), parallel.errors)
"""


@pytest.mark.parametrize("method", sorted(set(multiprocessing.get_all_start_methods()) - {"fork"}))
def test_workers_without_fork_agree_and_run_none_of_the_users_code(folder, method):
    for number in range(40):
        folder.model(f"models/net{number}.py")
    if sys.version_info >= (3, 11):
        folder.write("models/signal.py", "print('imported')")
    script = folder.write("check.py", UNGUARDED_SCRIPT.format(method=method))
    done = subprocess.run([sys.executable, script], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("ran\nTrue True 40 ()\n", "")


def test_no_more_workers_than_windows_allows(monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)
    assert _worker_count(files=10_000, jobs=128) == 61


def test_windows_expands_wildcards_itself(folder, monkeypatch):
    for name in ("m[1]/a.py", "m[1]/b.py", "m[1]/c.txt"):
        folder.write(name)
    monkeypatch.setattr(sys, "platform", "win32")
    paths = parse_arguments(["m[1]/*.py", "none*.py"]).paths
    assert [path.replace(os.sep, "/") for path in paths] == ["m[1]/a.py", "m[1]/b.py", "none*.py"]


def test_a_closed_pipe_is_quiet_on_windows(folder, monkeypatch):
    def flush():
        raise OSError(errno.EINVAL, "Invalid argument")

    with (folder.path / "pipe").open("w") as stream, monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "win32")
        patch.setattr(stream, "flush", flush)
        Sink(stream).write("report")
    assert (folder.path / "pipe").read_text() == ""


def test_annotations_are_utf8_whatever_the_code_page(folder):
    folder.model("模型.py")
    command = [sys.executable, "-m", "tslint", "--output-format", "github"]
    environment = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert (
        "file=模型.py,".encode()
        in subprocess.run(command, capture_output=True, env=environment).stdout
    )


def test_a_user_with_no_home(folder, monkeypatch):
    monkeypatch.setattr(os.path, "expanduser", lambda path: path)
    folder.model()
    assert folder.found() == ["net.py:7 TSL401"]


def test_a_report_does_not_replace_source_named_in_capitals(folder):
    assert "would overwrite" in folder.run("--output-file", "NET.PY").err


def test_imports_mind_case_where_the_file_system_does_not(folder, monkeypatch):
    def exists(path, real=os.path.exists):
        return real(str(path).replace("Helpers", "helpers"))

    folder.write("models/helpers.py", "def move(x):\n    return x\n")
    folder.write("Helpers.py", "def move(x):\n    return x.cuda()\n")
    folder.write("models/net.py", folder.source("return move(x)") + "from Helpers import move")
    monkeypatch.setattr(
        os.path, "exists", lambda path, real=os.path.exists: real(path) or exists(path)
    )
    assert folder.found() == ["Helpers.py:2 TSL401"]


@pytest.mark.parametrize("path", ["", "src/util.py"])
def test_a_project_behind_a_link(folder, path):
    """As under /tmp on macOS, or on a mapped drive."""
    folder.write("real/tslint.toml")
    folder.write("real/src/util.py", "def move(x):\n    return x.cuda()\n")
    folder.write("real/models/net.py", folder.source("return move(x)") + "from util import move")
    (folder.path / "link").symlink_to("real")
    assert folder.found(f"link/{path}") == ["link/src/util.py:2 TSL401"]


def test_patterns_with_accents_hold_in_an_ascii_locale(folder):
    for name in ("café.py", "thé.py", "net.py"):
        folder.model(name)
    folder.write("tslint.toml", 'exclude = ["café.py"]\npython-path = ["modèles"]')
    folder.write(".gitignore", "thé.py")
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    done = subprocess.run([sys.executable, "-m", "tslint"], capture_output=True, env=environment)
    assert b"Found 1 warning. Analysed 1 file" in done.stdout


def test_a_pattern_matches_a_name_as_macos_stores_it(folder):
    folder.model("cafe\N{COMBINING ACUTE ACCENT}.py")
    assert folder.flagged() != []
    assert folder.flagged("--exclude", "café.py") == []
