"""Fixes and lints again, all in memory, until no fix is left."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tslint.core.finding import Edit, Finding
from tslint.core.report import FixResult
from tslint.core.source import Source, overlay
from tslint.fix.edits import UnfixableError, fits
from tslint.fix.rewriting import rewritten

MAX_ROUNDS = 100

Lint = Callable[[Sequence[Path]], Iterable[Finding]]
"""Lints these files, reading them with `read_source`."""

Prove = Callable[[Finding, Mapping[Path, bytes], Mapping[Path, bytes]], str | None]
"""Given a finding, and the changed files before and after its fix: why to turn it down, or None."""


@dataclass
class Change:
    """One file as it was read and as it should become."""

    before: Source
    after: Source
    applied: list[FixResult] = field(default_factory=list)
    refused: list[FixResult] = field(default_factory=list)

    @property
    def differs(self) -> bool:
        return self.after.data != self.before.data

    def abandon(self, reason: str) -> None:
        """Leave the whole file as it was."""
        undone = (replace(fix, applied=False, proven=False, reason=reason) for fix in self.applied)
        self.refused += dict.fromkeys(undone)
        self.after, self.applied = self.before, []


class Fixer:
    """Changes only `sources`, which must have been read before they were linted."""

    def __init__(
        self, sources: Iterable[Source], *, unsafe: bool, prove: Prove | None = None
    ) -> None:
        self.changes = {source.path: Change(source, source) for source in sources}
        self._unsafe = unsafe
        self._prove = prove

    def settle(self, findings: Iterable[Finding], lint: Lint) -> None:
        everything = linted = list(self.changes)
        findings = list(findings)
        for _ in range(MAX_ROUNDS + (len(findings) if self._prove else 0)):
            changed = self._fix_once(findings, linted)
            if not changed and linted == everything:
                return
            # A fix can uncover a fault in another file, so the last look is at all of them.
            linted = changed or everything
            with overlay(self.contents()):
                findings = list(lint(linted))
        for path in changed:
            self.changes[path].abandon("the fixes for this file do not settle")

    def contents(self) -> dict[Path, bytes]:
        return {path: change.after.data for path, change in self.changes.items() if change.differs}

    def results(self) -> tuple[FixResult, ...]:
        changes = self.changes.values()
        return tuple(fix for change in changes for fix in (*change.applied, *change.refused))

    def _fix_once(self, findings: Iterable[Finding], linted: Sequence[Path]) -> list[Path]:
        by_file = defaultdict(list)
        for finding in findings:
            if is_fixable(finding, unsafe=self._unsafe):
                by_file[finding.span.path].append(finding)
        return [path for path in linted if self._fix_file(self.changes[path], by_file[path])]

    def _fix_file(self, change: Change, findings: list[Finding]) -> bool:
        """Whether anything changed. Fixes that clash with an earlier one are left for later."""
        source, change.refused = change.after, []
        findings.sort(key=lambda each: (not (each.fix and each.fix.safe), each.span, each.code))
        chosen: list[Edit] = []
        for finding in findings:
            if finding.fix is None or not fits(finding.fix.edits, chosen):
                continue
            edits = [*chosen, *finding.fix.edits]
            result = FixResult(finding.code, finding.span, finding.fix.message, applied=False)
            try:
                change.after = self._tried(finding, source, edits)
            except UnfixableError as error:
                change.refused.append(replace(result, reason=str(error)))
            else:
                chosen = edits
                change.applied.append(replace(result, applied=True, proven=bool(self._prove)))
                if self._prove:
                    break  # The places of the other findings are those of the file before this.
        return bool(chosen)

    def _tried(self, finding: Finding, source: Source, edits: Sequence[Edit]) -> Source:
        result = rewritten(source, edits)
        if result.data == self.changes[source.path].after.data:
            raise UnfixableError("it changes nothing")
        if self._prove:
            before = self.contents()
            if objection := self._prove(finding, before, {**before, source.path: result.data}):
                raise UnfixableError(objection)
        return result


def is_fixable(finding: Finding, *, unsafe: bool) -> bool:
    return finding.fix is not None and finding.is_live and (finding.fix.safe or unsafe)
