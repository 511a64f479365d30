"""Fixes, reports and baselines are written whole or not at all, and a file stays what it was."""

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
