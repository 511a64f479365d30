"""Loads and runs a saved model with nothing but torch, as a libtorch program would.

It is run as a script, and must never import tslint or the model's code.
"""

import json
import logging
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import torch


def _is_registered(namespace: str, name: str, is_class: bool) -> bool:
    try:
        return hasattr(getattr(torch.classes if is_class else torch.ops, namespace), name)
    except RuntimeError:
        return False


class _LoggedErrors(logging.Handler):
    """Keeps the cause, which `torch.export.load` logs before it raises a vague error."""

    first: BaseException | None = None

    def emit(self, record: logging.LogRecord) -> None:
        if record.exc_info:
            self.first = self.first or record.exc_info[1]


def _root_cause(error: BaseException) -> str:
    while error.__cause__:
        error = error.__cause__
    return str(error) or type(error).__name__


def main(folder: Path) -> None:
    def record(**news: Any) -> None:
        # Written before each step, so that a crash leaves the step's name behind.
        outcome.update(news)
        (folder / "outcome.json").write_text(json.dumps(outcome))

    task = json.loads((folder / "task.json").read_text())
    outcome: dict[str, Any] = {}
    record(step="load", missing=[item for item in task["needs"] if not _is_registered(*item)])
    logged = _LoggedErrors()
    logging.getLogger("torch.export").addHandler(logged)
    try:
        if task["format"] == "pt2":
            model = torch.export.load(task["path"]).module()
        else:
            model = import_module(task["loader"]).load(task["path"], task["device"])
        if (folder / "inputs.pt").exists():
            record(step="read inputs")
            args, kwargs = torch.load(folder / "inputs.pt", weights_only=True)
            record(step="run")
            with torch.no_grad():
                getattr(model, task["method"])(*args, **kwargs)
    except Exception as error:
        record(error=_root_cause(logged.first or error))
    else:
        record(step="done")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
