"""What a saved script does to get a right file from a model that plain export gets wrong.

A workaround is source text. tslint runs the very lines that it later writes into the script.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import wrap
from typing import Any
from unittest import mock

from tslint.core.finding import Span
from tslint.dynamic.records.example import Example
from tslint.locate import statement_key

_COMMENT_WIDTH = 96


@dataclass(frozen=True)
class Workaround:
    summary: str
    """What it does, as in "replaces `linspace`". It becomes a comment in the script."""
    lines: tuple[str, ...] = ()
    """Statements that change the variable `model`, and nothing that outlasts its call."""
    definitions: tuple[str, ...] = ()
    """The functions and classes that the lines use. A script holds each once."""
    imports: frozenset[str] = frozenset()
    options: Mapping[str, Any] = field(default_factory=dict)
    """Arguments for the exporter."""
    skipped: str | None = None
    """The full name of a function of torch's that does nothing during the export."""
    repair: tuple[str, ...] = ()
    """Statements that change the file at `path`."""
    example: Example | None = None
    """The input to export with."""

    @property
    def comment(self) -> list[str]:
        return [f"# {line}" for line in wrap(f"This {self.summary}.", _COMMENT_WIDTH)]


@dataclass(frozen=True)
class Workarounds:
    """The workarounds of one script, in the order in which they wrap the model's method."""

    parts: tuple[Workaround, ...] = ()
    names: Mapping[str, Any] = field(default_factory=dict)
    """Globals for the lines while tslint runs them."""
    statement_on_disk: Callable[[Span], tuple[Path, int]] = statement_key
    """The statement of a span, which may lie in the copy that an edited function runs from."""

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def imports(self) -> frozenset[str]:
        return frozenset().union(*(each.imports for each in self.parts))

    @property
    def lines(self) -> list[str]:
        definitions = dict.fromkeys(text for each in self.parts for text in each.definitions)
        lines = [line for text in definitions for line in ("", "", *text.splitlines())]
        statements = [line for p in self.parts if p.lines for line in (*p.comment, *p.lines)]
        return [*lines, *[""] * (bool(lines) + bool(statements)), *statements]

    @property
    def repair(self) -> list[str]:
        return [line for p in self.parts if p.repair for line in (*p.comment, *p.repair)]

    def around(self, export: list[str]) -> list[str]:
        """The exporter's call, with the workarounds that have no lines of their own."""
        for name in filter(None, (each.skipped for each in self.parts)):
            export = [f'with mock.patch("{name}"):', *(f"    {line}".rstrip() for line in export)]
        silent = (each for each in self.parts if not (each.lines or each.repair))
        comments = (line for each in silent for line in each.comment)
        return [*comments, *export, *[""] * bool(self.repair), *self.repair]

    @contextmanager
    def skipping(self) -> Iterator[None]:
        with ExitStack() as stack:
            for name in filter(None, (each.skipped for each in self.parts)):
                stack.enter_context(mock.patch(name))
            yield

    @property
    def options(self) -> dict[str, Any]:
        return {key: value for each in self.parts for key, value in each.options.items()}

    @property
    def example(self) -> Example | None:
        return next((each.example for each in reversed(self.parts) if each.example), None)

    def apply_to(self, model: Any) -> None:
        copies: dict[int, Any] = {}
        for layer in model.modules() if self.parts else ():
            if "config" in vars(layer):  # Other builds of the model may share it.
                layer.config = deepcopy(layer.config, copies)
        self._run(self.lines, model=model)

    def repair_file(self, path: Path) -> None:
        self._run(self.repair, path=str(path))

    def _run(self, lines: list[str], **variables: Any) -> None:
        if lines:
            code = compile("\n".join(["import torch", *self.imports, *lines]), "<script>", "exec")
            exec(code, {"__name__": "script", **self.names, **variables})
