"""Lints an editor's buffers. One thread does this, away from the one that talks to the editor."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from difflib import SequenceMatcher
from pathlib import Path

from tslint.analysis.source.kept import KeptSyntax, syntax_kept
from tslint.analysis.source.project import Module
from tslint.catalogue import RULES
from tslint.core.configuration import Configuration
from tslint.core.files import is_excluded
from tslint.core.finding import Finding
from tslint.core.options import Options
from tslint.core.selection import UNREAD_FILE_CODES
from tslint.core.settings import Settings
from tslint.core.source import Source, overlay, read_source
from tslint.fix.engine import Fixer
from tslint.lsp.buffers import Buffer
from tslint.pipeline.own_exporters import with_own_targets
from tslint.pipeline.projects import workspace_of_buffer
from tslint.pipeline.run import lint_workspace, open_findings

_Key = tuple[str, int | None, int, int]


@dataclass(frozen=True)
class Linted:
    buffer: Buffer
    findings: tuple[Finding, ...]
    errors: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Settled:
    """The last full result of a buffer that parsed, beside what the file showed alone."""

    buffer: Buffer
    findings: tuple[Finding, ...]
    alone: tuple[Finding, ...]
    given: Settings
    settings: Settings
    """Those that were given, with their targets chosen."""


class Linter:
    def __init__(self, flags: Options, config: Path | None, isolated: bool) -> None:
        self._flags, self._config, self._isolated = flags, config, isolated
        self._syntax = KeptSyntax()
        self._settled: dict[str, _Settled] = {}

    def results(self, buffer: Buffer, others: Mapping[str, Buffer]) -> Iterator[Linted]:
        """First from the file alone, which is quick; then with the models that use it."""
        self._settled = {uri: each for uri, each in self._settled.items() if uri in others}
        configuration, earlier = self._configuration(), self._settled.get(buffer.uri)
        given = configuration.settings_in(buffer.path.parent)
        if is_excluded(buffer.path, given):
            yield Linted(buffer, ())
            return
        # The first answer does not wait for a look at the project's exporters.
        is_known = earlier and earlier.given == given
        settings = earlier.settings if earlier and is_known else _chosen(buffer, configuration)
        alone = self._lint(buffer, others, replace(settings, follow_importers=False))
        if unread := [each for each in alone.findings if each.code in UNREAD_FILE_CODES]:
            kept = _moved(earlier.findings, earlier.buffer, buffer) if earlier else []
            others_too = [each for each in alone.findings if each not in unread]
            yield replace(alone, findings=(*unread, *_joined(others_too, kept)))
            return
        if earlier:
            yield replace(alone, findings=_corrected(alone, earlier))
        settings = _chosen(buffer, configuration) if is_known else settings
        full = self._lint(buffer, others, settings)
        self._settled[buffer.uri] = _Settled(buffer, full.findings, alone.findings, given, settings)
        yield full

    def fixed(self, buffer: Buffer, others: Mapping[str, Buffer]) -> Source | None:
        """As `--fix` would leave it. None if it must be left alone."""
        settings = _chosen(buffer, self._configuration())
        if is_excluded(buffer.path, settings):
            return None
        workspace = workspace_of_buffer(buffer.path, settings)

        def lint(_: Sequence[Path] = ()) -> Sequence[Finding]:
            return open_findings(workspace).findings

        with self._reading(buffer, others):
            source, document = read_source(buffer.path), buffer.document(None)
            if document and list(source.lines) != document.lines:
                return None  # Encoding it lost characters, and the editor would lose them too.
            fixer = Fixer([source], lint, unsafe=False)
            fixer.settle(lint())
        return fixer.changes[buffer.path].after

    def _configuration(self) -> Configuration:
        """Read each time, as the files may have changed."""
        return Configuration(self._flags, RULES, self._config, isolated=self._isolated)

    def _lint(self, buffer: Buffer, others: Mapping[str, Buffer], settings: Settings) -> Linted:
        with self._reading(buffer, others):
            report = lint_workspace(workspace_of_buffer(buffer.path, settings))
        return Linted(
            buffer, tuple(each for each in report.findings if each.is_live), report.errors
        )

    @contextmanager
    def _reading(self, buffer: Buffer, others: Mapping[str, Buffer]) -> Iterator[None]:
        """Another buffer that is half typed counts as it was when it last parsed."""
        usable = [self._usable(each) for each in others.values() if each.uri != buffer.uri]
        contents = {each.path: each.data for each in (*filter(None, usable), buffer)}
        with overlay(contents), syntax_kept(self._syntax):
            yield

    def _usable(self, buffer: Buffer) -> Buffer | None:
        earlier = settled.buffer if (settled := self._settled.get(buffer.uri)) else None
        if earlier == buffer or (document := buffer.document(None)) is None:
            return buffer  # Nothing imports a notebook.
        return earlier if Module(Source(buffer.path, document.text)).error else buffer


def _chosen(buffer: Buffer, configuration: Configuration) -> Settings:
    given = configuration.settings_in(buffer.path.parent)
    return replace(with_own_targets(given, [buffer.path], configuration)[0], jobs=1)


def _key(finding: Finding) -> _Key:
    return finding.code, finding.span.cell, finding.span.line, finding.span.column


def _joined(findings: Iterable[Finding], more: Iterable[Finding]) -> list[Finding]:
    return list({_key(each): each for each in (*more, *findings)}.values())


def _corrected(alone: Linted, earlier: _Settled) -> tuple[Finding, ...]:
    """What other files added and took away before most likely holds, and must not flicker."""
    was_alone, was_full = set(map(_key, earlier.alone)), set(map(_key, earlier.findings))
    added = [each for each in earlier.findings if _key(each) not in was_alone]
    removed = [each for each in earlier.alone if _key(each) not in was_full]
    hidden = set(map(_key, _moved(removed, earlier.buffer, alone.buffer)))
    shown = (each for each in alone.findings if _key(each) not in hidden)
    return tuple(_joined(shown, _moved(added, earlier.buffer, alone.buffer)))


def _moved(findings: Sequence[Finding], before: Buffer, after: Buffer) -> list[Finding]:
    """Those on lines that the edits left alone, where they stand now. Their fixes are outdated."""
    moved = []
    for old in before.documents if findings else ():
        new = next((each for each in after.documents if each.uri == old.uri), None)
        own = [each for each in findings if each.span.cell == old.cell]
        if new is None or not own:
            continue
        for start, to, count in SequenceMatcher(None, old.lines, new.lines).get_matching_blocks():
            for each in own:
                if start < each.span.line <= each.span.end_line <= start + count:
                    line, end_line = each.span.line + to - start, each.span.end_line + to - start
                    span = replace(each.span, line=line, end_line=end_line, cell=new.cell)
                    moved.append(replace(each, span=span, fix=None, related=()))
    return moved
