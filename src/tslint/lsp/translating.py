"""Findings as the protocol has them. Lines count from 0, and columns in the client's units."""

import re
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher

from lsprotocol import types
from pygls import uris
from pygls.workspace import PositionCodec

from tslint.catalogue import RULES
from tslint.core.finding import Edit, Finding, Span
from tslint.core.lexing import python_statement
from tslint.core.selection import NEVER_BLANKETED
from tslint.core.source import Source, Sources
from tslint.lsp.buffers import Buffer, Document
from tslint.output.rules import page

SOURCE = "tslint"
FIX_ALL = "source.fixAll.tslint"
_SEVERITIES = {
    "error": types.DiagnosticSeverity.Error,
    "warning": types.DiagnosticSeverity.Warning,
    "note": types.DiagnosticSeverity.Information,
}


class Translator:
    def __init__(self, buffer: Buffer, others: Mapping[str, Buffer], codec: PositionCodec) -> None:
        self._buffer, self._codec = buffer, codec
        self._by_path = {each.path: each for each in (*others.values(), buffer)}
        self._sources = Sources()

    def diagnostic(self, finding: Finding) -> types.Diagnostic:
        return types.Diagnostic(
            range=self._location(finding.span).range,
            message=f"{finding.message}\nhelp: {finding.help}",
            severity=_SEVERITIES[finding.severity],
            code=finding.code,
            source=SOURCE,
            related_information=[
                types.DiagnosticRelatedInformation(self._location(each.span), each.message)
                for each in finding.related
            ],
        )

    def touching(self, findings: Sequence[Finding], uri: str, place: types.Range) -> list[Finding]:
        located = ((each, self._location(each.span)) for each in findings)
        return [
            finding
            for finding, at in located
            if at.uri == uri and at.range.start <= place.end and place.start <= at.range.end
        ]

    def actions(self, finding: Finding) -> Iterator[types.CodeAction]:
        def action(title: str, edits: Sequence[Edit], preferred: bool) -> types.CodeAction:
            return types.CodeAction(
                title=f"{finding.code}: {title}",
                kind=types.CodeActionKind.QuickFix,
                diagnostics=[self.diagnostic(finding)],
                is_preferred=preferred,
                edit=self._workspace_edit(edits),
            )

        if fix := finding.fix:
            yield action(
                fix.message if fix.safe else f"{fix.message} (unsafe)", fix.edits, fix.safe
            )
        document = self._buffer.document(finding.span.cell)
        if document and finding.code not in NEVER_BLANKETED:
            yield action("ignore it in this statement", [_suppression(finding, document)], False)

    def fix_all(self, fixed: Source) -> types.CodeAction | None:
        texts: dict[int | None, Sequence[str]] = {None: fixed.lines}
        texts.update((cell.number, cell.lines) for cell in fixed.cells or ())
        documents = (each for each in self._buffer.documents if each.cell in texts)
        edits = [edit for each in documents for edit in _changes(each, texts[each.cell])]
        if not edits:
            return None
        title = "tslint: apply all safe fixes"
        return types.CodeAction(title=title, kind=FIX_ALL, edit=self._workspace_edit(edits))

    def hover(
        self, findings: Sequence[Finding], uri: str, at: types.Position
    ) -> types.Hover | None:
        """The page of each rule that is reported there, or that a comment names there."""
        codes = [each.code for each in self.touching(findings, uri, types.Range(at, at))]
        document = next(each for each in self._buffer.documents if each.uri == uri)
        line = "".join(document.lines[at.line : at.line + 1])
        for named in re.finditer(r"TSL\d{3}", line):
            start, end = (self._codec.client_num_units(line[:n]) for n in named.span())
            codes += [named[0]] * (start <= at.character <= end and named[0] in RULES)
        pages = "\n---\n\n".join(map(page, dict.fromkeys(codes)))
        return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, pages)) if pages else None

    def _workspace_edit(self, edits: Sequence[Edit]) -> types.WorkspaceEdit:
        changes: dict[str, list[types.TextEdit]] = {}
        for edit in sorted(set(edits)):
            if document := self._buffer.document(edit.cell):
                text = edit.text.replace("\n", "\r\n") if "\r\n" in document.text else edit.text
                change = types.TextEdit(self._range(edit, document.lines), text)
                changes.setdefault(document.uri, []).append(change)
        return types.WorkspaceEdit(changes=changes)

    def _location(self, span: Span) -> types.Location:
        buffer = self._by_path.get(span.path)
        if document := buffer and buffer.document(span.cell):
            return types.Location(document.uri, self._range(span, document.lines))
        lines = self._sources.lines(span.path, span.cell)
        return types.Location(uris.from_fs_path(str(span.path)) or "", self._range(span, lines))

    def _range(self, place: Span | Edit, lines: Sequence[str]) -> types.Range:
        def position(line: int, column: int) -> types.Position:
            before = "".join(lines[line - 1 : line])[: column - 1]
            return types.Position(line - 1, self._codec.client_num_units(before))

        start = position(place.line, place.column)
        return types.Range(start, position(place.end_line, place.end_column))


def _suppression(finding: Finding, document: Document) -> Edit:
    """At the end of the statement: an earlier line of it may end within a string."""
    text, end = "\n".join(document.lines), -1
    at = sum(len(line) + 1 for line in document.lines[: finding.span.line - 1])
    while end < min(at, len(text)):
        end, comments = python_statement(text, end + 1)
    addition = f"  # tslint: ignore[{finding.code}]"
    for comment in comments:
        if known := re.search(r"tslint\s*:\s*ignore\s*\[[^\]]+(?=\])", comment[0]):
            end, addition = comment.start() + known.end(), f", {finding.code}"
    line, column = text.count("\n", 0, end) + 1, end - text.rfind("\n", 0, end)
    return Edit(line, column, line, column, addition, document.cell)


def _changes(document: Document, new: Sequence[str]) -> Iterator[Edit]:
    """Line by line, so that the cursor and the folds elsewhere stay where they are."""
    before, after = ("\n".join(lines) for lines in (document.lines, new))
    old, fresh = (re.findall(r".*\n|.+", text) for text in (before, after))
    for kind, start, end, first, last in SequenceMatcher(None, old, fresh).get_opcodes():
        if kind != "equal":
            stop = (end + 1, 1) if end < len(document.lines) else (end, len(old[-1]) + 1)
            yield Edit(start + 1, 1, *stop, "".join(fresh[first:last]), document.cell)
