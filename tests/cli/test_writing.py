"""Fixes, reports and baselines are written whole or not at all, and a file stays what it was."""

import os
import signal
import subprocess
import sys

import pytest

FAULTY, FIXED = "return x.reshape(len(x), -1)", "return x.reshape(x.shape[0], -1)"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="uses calls of Linux")


def tslint(*arguments, before):
    script = f"import os, sys, tslint.cli\n{before}\nsys.exit(tslint.cli.main())"
    command = [sys.executable, "-B", "-c", script, "--no-cache", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def contents(folder):
    return {file.name: file.read_text() for file in folder.path.iterdir()}


@linux_only
@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_signal_during_a_fix_leaves_the_folder_as_it_was(folder, name):
    number = getattr(signal, name)
    folder.model(body=FAULTY)
    before = contents(folder)
    done = tslint("--fix", before=f"os.fsync = lambda _: os.kill(os.getpid(), {number:d})")
    assert (done.returncode, done.stderr, contents(folder)) == (-number, "", before)


@pytest.mark.parametrize("paths", [["net.py"], ["net.py", "twin.py"]])
def test_hard_links_stay_one_file(folder, paths):
    file = folder.model(body=FAULTY)
    os.link(file, "twin.py")
    assert all(fix["applied"] for fix in folder.json("--fix", *paths)["fixes"])
    assert file.samefile("twin.py")
    assert file.read_text() == folder.source(FIXED)


@linux_only
@pytest.mark.parametrize("refused", [None, "chown", "setxattr", "replace"])
def test_a_fix_keeps_the_mode_and_the_extended_attributes(folder, monkeypatch, refused):
    def refuse(*_):
        raise PermissionError(1, "Operation not permitted")

    file = folder.model(body=FAULTY)
    file.chmod(0o750)
    try:
        os.setxattr(file, "user.origin", b"lab")
    except OSError:
        pytest.skip("this file system has no extended attributes")
    if refused:
        monkeypatch.setattr(type(file) if refused == "replace" else os, refused, refuse)
    assert folder.run("--fix", "--no-cache").code == 0
    assert contents(folder) == {"net.py": folder.source(FIXED)}
    assert (os.getxattr(file, "user.origin"), file.stat().st_mode & 0o777) == (b"lab", 0o750)


@linux_only
@pytest.mark.parametrize("linked", [False, True])
def test_a_report_that_does_not_fit_leaves_the_old_one(folder, linked):
    folder.model()
    report = folder.write("report.json", "the last good report")
    if linked:
        os.link(report, "latest.json")
    before = contents(folder)
    limit = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))"
    done = tslint("--output-format", "json", "--output-file", "report.json", before=limit)
    assert (done.returncode, contents(folder)) == (2, before)
    assert "cannot write report.json: File too large" in done.stderr


@linux_only
def test_a_report_can_go_to_a_stream(folder):
    folder.model()
    assert "TSL401" in tslint("--output-file", "/dev/stdout", before="").stdout
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    folder.run("--output-file", "pipe")
    assert b"TSL401" in os.read(reader, 10_000)
    os.close(reader)
