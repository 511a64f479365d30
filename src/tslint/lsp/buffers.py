"""What the editor holds: a file, or the cells of a notebook, as of one moment."""

import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls import uris
from pygls.workspace import Workspace

from tslint.core.source import UnreadableSourceError, decode_source

_LINE_END = re.compile(r"\r\n?|\n")


@dataclass(frozen=True)
class Document:
    """A text of the editor's: a whole file, or one cell."""

    uri: str
    text: str
    version: int | None
    cell: int | None = None
    is_python: bool = True

    @cached_property
    def lines(self) -> list[str]:
        return _LINE_END.split(self.text)


@dataclass(frozen=True)
class Buffer:
    uri: str
    path: Path
    documents: tuple[Document, ...]

    @cached_property
    def data(self) -> bytes:
        """As it would be saved."""
        if self.path.suffix == ".ipynb":
            cells = [
                {"cell_type": "code" if each.is_python else "raw", "source": each.text}
                for each in self.documents
            ]
            return json.dumps({"cells": cells}, indent=1).encode()
        text = self.documents[0].text
        data = text.encode(errors="replace")
        with suppress(UnreadableSourceError):  # A `# coding:` line says how it is read.
            if not (encoding := decode_source(self.path, data).encoding).startswith("utf-8"):
                return text.encode(encoding, "replace")
        return data

    def document(self, cell: int | None) -> Document | None:
        return next((each for each in self.documents if each.cell == cell), None)


def open_buffers(workspace: Workspace) -> dict[str, Buffer]:
    """By URI."""
    notebooks = [
        Buffer(uri, _path(uri, ".ipynb"), tuple(_cells(workspace, notebook.cells)))
        for uri, notebook in workspace.notebook_documents.items()
    ]
    cells = {document.uri for notebook in notebooks for document in notebook.documents}
    files = [
        Buffer(text.uri, _path(text.uri, ".py"), (Document(text.uri, text.source, text.version),))
        for text in workspace.text_documents.values()
        if text.uri not in cells and (text.language_id == "python" or text.uri.endswith(".py"))
    ]
    return {buffer.uri: buffer for buffer in (*files, *notebooks)}


def _cells(workspace: Workspace, cells: Sequence[types.NotebookCell]) -> Iterator[Document]:
    for number, cell in enumerate(cells, 1):
        text = workspace.get_text_document(cell.document)
        is_python = cell.kind == types.NotebookCellKind.Code and text.language_id == "python"
        yield Document(
            cell.document, text.source if is_python else "", text.version, number, is_python
        )


def _path(uri: str, suffix: str) -> Path:
    """A buffer that was never saved stands in the working directory."""
    name = uris.to_fs_path(uri) if uri.startswith("file:") else None
    path = Path(name or re.sub(r"\W", "_", uri)).resolve()
    is_other_kind = (path.suffix == ".ipynb") != (suffix == ".ipynb")
    return path.with_name(path.name + suffix) if is_other_kind or not name else path
