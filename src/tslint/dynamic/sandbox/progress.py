"""Standard error during the pass: what the models print, under a bar if it is a terminal."""

import sys
import time
from collections.abc import Sequence

_REDRAW_SECONDS = 0.1


class Display:
    def __init__(self, total: int, *, bar: bool) -> None:
        self._bar = None
        self._drawn = 0.0
        if bar and sys.stderr.isatty():
            from rich import progress
            from rich.console import Console

            self._bar = progress.Progress(
                progress.BarColumn(),
                progress.MofNCompleteColumn(),
                progress.TimeElapsedColumn(),
                progress.TextColumn("{task.description}", markup=False),
                console=Console(stderr=True),
                auto_refresh=False,  # Its thread could hold a lock at the moment of a fork.
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._task = self._bar.add_task("", total=total)
            self._bar.start()

    def update(self, done: int, running: Sequence[str]) -> None:
        if self._bar and running and time.monotonic() - self._drawn > _REDRAW_SECONDS:
            self._drawn = time.monotonic()
            others = f" and {len(running) - 1} more" if len(running) > 1 else ""
            label = f"checking {running[0]}{others}"
            self._bar.update(self._task, completed=done, description=label, refresh=True)

    def write(self, text: str) -> None:
        if text and self._bar:
            self._bar.console.out(text.removesuffix("\n"), highlight=False)
        elif text:
            sys.stderr.write(text)
            sys.stderr.flush()

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
