"""Lets a run that is told to end clean up first, as it does after Ctrl-C."""

import os
import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

# Windows has the last in place of the second.
_NAMES = ("SIGTERM", "SIGHUP", "SIGBREAK")


@contextmanager
def unwinding_on_termination() -> Iterator[None]:
    """The process still dies of the signal, but after its `finally` blocks have run."""
    owner, caught = os.getpid(), list[int]()

    def interrupt(number: int, _: object) -> None:
        if os.getpid() != owner:  # A forked worker, which has nothing of ours to clean up.
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        caught.append(number)
        if len(caught) == 1:
            raise KeyboardInterrupt

    known = (getattr(signal, name) for name in _NAMES if hasattr(signal, name))
    fatal = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]

    def handle_with(handler: "signal._HANDLER") -> None:
        with suppress(ValueError):  # Only the main thread may set one.
            for number in fatal:
                signal.signal(number, handler)

    handle_with(interrupt)
    try:
        yield
    finally:
        handle_with(signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])
