"""The static pass under the limits of Windows and macOS, which stand-ins impose where needed."""

import threading


def test_the_stack_is_one_that_windows_allows(folder, monkeypatch):
    def stack_size(size, real=threading.stack_size):
        if size and not 0x8000 <= size < 0x10000000:  # From CPython's Python/thread_nt.h.
            raise ValueError(f"size not valid: {size} bytes")
        return real(size)

    monkeypatch.setattr(threading, "stack_size", stack_size)
    folder.model()
    assert folder.found() == ["net.py:7 TSL401"]
