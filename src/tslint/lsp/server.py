"""Talks to the editor, and decides what is linted next."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from tslint.core.cancelling import Cancelled, cancelled_when
from tslint.core.errors import UsageError
from tslint.core.files import SETTINGS_FILES
from tslint.core.source import UnreadableSourceError
from tslint.core.version import VERSION
from tslint.lsp.buffers import Buffer, open_buffers
from tslint.lsp.linter import Linted, Linter
from tslint.lsp.translating import FIX_ALL, SOURCE, Translator

_CHANGES = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_CHANGE,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION,
)
_NOTEBOOKS = types.NotebookDocumentSyncOptions(
    [types.NotebookDocumentFilterWithCells([types.NotebookCellLanguage("python")])]
)
_WATCHED = (*SETTINGS_FILES, "*.py", "*baseline*.json")


class Session:
    def __init__(self, linter: Linter) -> None:
        # Whole texts, as pygls also breaks lines at form feeds when it applies a partial edit.
        self.server = LanguageServer(
            SOURCE,
            VERSION,
            text_document_sync_kind=types.TextDocumentSyncKind.Full,
            notebook_document_sync=_NOTEBOOKS,
        )
        self._linter = linter
        self._worker = ThreadPoolExecutor(1)
        self._buffers: dict[str, Buffer] = {}
        self._linted: dict[str, Linted] = {}
        self._published: dict[str, tuple[int | None, list[types.Diagnostic]]] = {}
        self._said: set[str] = set()
        self._changes = 0
        """Counts them, so that an analysis can tell that it is outdated."""
        self.was_shut_down = False
        self._register()

    def _register(self) -> None:
        feature = self.server.feature
        # pygls marks each handler, which a bound method does not allow.
        feature(types.INITIALIZE)(lambda params: self._offer_actions(params.capabilities))
        feature(types.TEXT_DOCUMENT_HOVER)(lambda params: self._hover(params))
        feature(types.INITIALIZED)(lambda _: self._start())
        feature(types.SHUTDOWN)(lambda _: self._shut_down())
        for method in _CHANGES:
            feature(method)(lambda _: self._changed())

    def _offer_actions(self, client: types.ClientCapabilities) -> None:
        """An action carries its edit, which a client must have said that it can read."""
        declared = client.text_document and client.text_document.code_action
        if not (declared and declared.code_action_literal_support):
            return

        async def actions(params: types.CodeActionParams) -> list[types.CodeAction]:
            return await self._actions(params)

        options = types.CodeActionOptions([types.CodeActionKind.QuickFix, FIX_ALL])
        self.server.feature(types.TEXT_DOCUMENT_CODE_ACTION, options)(actions)

    def _shut_down(self) -> None:
        self.was_shut_down = True
        self.stop()

    def stop(self) -> None:
        self._changes += 1

    def _start(self) -> None:
        with suppress(OSError):  # Without a settings file, imports start at the working directory.
            os.chdir(self.server.workspace.root_path or ".")
        workspace = self.server.client_capabilities.workspace
        watching = workspace and workspace.did_change_watched_files
        if watching and watching.dynamic_registration:
            watchers = [types.FileSystemWatcher(f"**/{name}") for name in _WATCHED]
            options = types.DidChangeWatchedFilesRegistrationOptions(watchers)
            watch = types.Registration("files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
            self.server.client_register_capability(types.RegistrationParams([watch]))

    def _changed(self) -> None:
        """Any file may bear on any other, so all are linted again, the edited ones first."""
        self._changes += 1
        self._buffers = buffers = open_buffers(self.server.workspace)
        self._linted = {uri: each for uri, each in self._linted.items() if uri in buffers}
        live = {document.uri for buffer in buffers.values() for document in buffer.documents}
        for uri in self._published.keys() - live:
            del self._published[uri]
            self.server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        order = sorted(buffers.values(), key=lambda buffer: self._current(buffer.uri) is not None)
        self._worker.submit(self._lint, order, buffers, self._changes, asyncio.get_running_loop())

    def _lint(
        self,
        order: list[Buffer],
        buffers: dict[str, Buffer],
        changes: int,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        """In the worker's thread."""
        with suppress(Cancelled), cancelled_when(lambda: self._changes != changes):
            for buffer in order:
                if self._changes != changes:
                    return
                try:
                    for result in self._linter.results(buffer, buffers):
                        loop.call_soon_threadsafe(self._publish, result)
                except Exception as error:
                    said = str(error) if isinstance(error, UsageError) else repr(error)
                    loop.call_soon_threadsafe(self._publish, Linted(buffer, (), (said,)))

    def _publish(self, result: Linted) -> None:
        if self._buffers.get(result.buffer.uri) != result.buffer:
            return
        self._linted[result.buffer.uri], translator = result, self._translator(result.buffer)
        for error in set(result.errors) - self._said:
            shown = types.ShowMessageParams(types.MessageType.Error, f"tslint: {error}")
            self.server.window_show_message(shown)
        self._said = {error for each in self._linted.values() for error in each.errors}
        for document in result.buffer.documents:
            own = (each for each in result.findings if each.span.cell == document.cell)
            diagnostics = sorted(map(translator.diagnostic, own), key=lambda each: each.range.start)
            if self._published.get(document.uri) != (document.version, diagnostics):
                self._published[document.uri] = document.version, diagnostics
                self.server.text_document_publish_diagnostics(
                    types.PublishDiagnosticsParams(document.uri, diagnostics, document.version)
                )

    async def _actions(self, params: types.CodeActionParams) -> list[types.CodeAction]:
        uri, only = params.text_document.uri, params.context.only
        if (buffer := self._holding(uri)) is None:
            return []

        def wants(kind: str) -> bool:
            return any(f"{kind}.".startswith(f"{_text(each)}.") for each in only or (kind,))

        translator, result = self._translator(buffer), self._current(buffer.uri)
        here = translator.touching(result.findings, uri, params.range) if result else []
        actions = [each for finding in here for each in translator.actions(finding)]
        actions = actions if wants("quickfix") else []
        # Editors ask whenever the cursor moves, and fixing all takes an analysis or more.
        if wants(FIX_ALL) and (only or any(each.fix and each.fix.safe for each in here)):
            work = self._worker.submit(self._linter.fixed, buffer, self._buffers)
            # These errors were shown when it was linted.
            with suppress(UsageError, UnreadableSourceError):
                if fixed := await asyncio.wrap_future(work):
                    actions += filter(None, [translator.fix_all(fixed)])
        return actions if self._buffers.get(buffer.uri) == buffer else []

    def _hover(self, params: types.HoverParams) -> types.Hover | None:
        uri = params.text_document.uri
        if (buffer := self._holding(uri)) is None:
            return None
        findings = result.findings if (result := self._current(buffer.uri)) else ()
        return self._translator(buffer).hover(findings, uri, params.position)

    def _holding(self, uri: str) -> Buffer | None:
        buffers = self._buffers.values()
        return next((each for each in buffers if any(d.uri == uri for d in each.documents)), None)

    def _current(self, uri: str) -> Linted | None:
        """The result for the text as it is now. An older one would edit the wrong places."""
        result = self._linted.get(uri)
        return result if result and result.buffer == self._buffers.get(uri) else None

    def _translator(self, buffer: Buffer) -> Translator:
        return Translator(buffer, self._buffers, self.server.workspace.position_codec)


def _text(kind: Any) -> str:
    return str(getattr(kind, "value", kind))


def serve(linter: Linter) -> int:
    session = Session(linter)
    try:
        session.server.start_io()
    finally:
        session.stop()
    return 0 if session.was_shut_down else 1
