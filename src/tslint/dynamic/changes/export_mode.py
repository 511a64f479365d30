"""Eager calls that go the way which a fix has added for exporters alone.

An export goes that way too, but any other fault of the model can hide what it does there.
"""

import re
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager

import torch

from tslint import locate
from tslint.core.patching import patched
from tslint.core.settings import Settings
from tslint.core.source import read_source
from tslint.core.targets import TRACERS
from tslint.dynamic.tracing.sides import Line
from tslint.fix.edited_lines import lines_lost
from tslint.fix.proof import Contents

_QUERY = re.compile(r"\.is_(tracing|compiling)\(\)")
_NEEDS_TRACED_SIZES = "_size_"
"""How the names start of the helpers whose other way is right only within a real trace."""


def added_queries(contents: Contents) -> set[Line]:
    """The lines at which the fixes so far ask whether the model is being exported."""
    return {
        (path, line)
        for path in contents
        for line in lines_lost(path, contents, {})
        if _QUERY.search(read_source(path).lines[line - 1])
    }


@contextmanager
def pretended(queries: Collection[Line], settings: Settings) -> Iterator[None]:
    """Answers the queries on these lines as the selected exporters would."""

    def answer() -> bool:
        frame = sys._getframe(1)
        line = locate.resolved(frame.f_code.co_filename), frame.f_lineno
        return line in queries and not frame.f_code.co_name.startswith(_NEEDS_TRACED_SIZES)

    captures = set(settings.captures)
    with ExitStack() as stack:
        if captures.intersection(TRACERS):
            stack.enter_context(patched(torch.jit, "is_tracing", answer))
        if captures.intersection(("export", "onnx")):
            stack.enter_context(patched(torch.compiler, "is_compiling", answer))
        yield
