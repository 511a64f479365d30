"""The static pass under the limits of Windows and macOS, which stand-ins impose where needed."""

import multiprocessing
import subprocess
import sys
import threading

import pytest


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
