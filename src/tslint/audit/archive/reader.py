"""Tells the formats apart, and hands each to its reader."""

from pathlib import Path

from tslint.audit.archive import exported, torchscript
from tslint.audit.archive.container import (
    EXPORT_IT,
    Container,
    UnreadableArchiveError,
    beyond_limits,
    open_container,
)
from tslint.audit.archive.contents import Contents


def read_archive(path: Path, *, needs_only: bool = False) -> Contents:
    """Reads an archive, or raises `UnreadableArchiveError`. `needs_only` may skip devices."""
    try:
        with open_container(path) as container:
            if torchscript.is_torchscript(container):
                read = torchscript.read_needs if needs_only else torchscript.read_contents
                return read(container)
            if exported.programs_in(container):
                return exported.read_contents(container)
            raise _no_graph(container)
    except RecursionError as error:
        raise beyond_limits("its code or data is nested too deeply") from error


def _no_graph(container: Container) -> UnreadableArchiveError:
    if container.names("data/aotinductor/"):
        return UnreadableArchiveError(
            "is an AOTInductor package, which holds machine code and no graph",
            "name the exported program that it was compiled from",
        )
    if "data.pkl" in container:
        return UnreadableArchiveError("is a checkpoint of weights, with no graph", EXPORT_IT)
    return UnreadableArchiveError("is a zip file, but not a PyTorch archive", EXPORT_IT)
