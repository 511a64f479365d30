"""Fixes and lints again, all in memory, until no fix is left."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tslint.catalogue.source import REMOVED_TORCHSCRIPT
from tslint.core.files import display_path
from tslint.core.finding import Edit, Finding
from tslint.core.report import FixResult
from tslint.core.source import Source, overlay
from tslint.fix.edited_source import edited_source
from tslint.fix.edits import Chosen, UnfixableError, is_idle
from tslint.fix.new_findings import LintState, files_behind, former_lines, introduced
from tslint.fix.proof import Proof

MAX_ROUNDS = 100
_MOST_STEPS = 3
"""Of a cure whose steps each uncover the next in a run."""
_UNSETTLED = "the fixes for this file do not settle"

Lint = Callable[[Sequence[Path]], Iterable[Finding]]
"""Lints these files, reading them with `read_source`."""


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

    def copy(self) -> "Change":
        return Change(self.before, self.after, self.applied[:], self.refused[:])

    def abandon(self, reason: str) -> None:
        """Leave the whole file as it was."""
        undone = (replace(fix, applied=False, proven=False, reason=reason) for fix in self.applied)
        self.refused += dict.fromkeys(undone)
        self.after, self.applied = self.before, []


class Fixer:
    """Changes only `sources`, which must have been read before they were linted.

    Fixes are made in bulk. One at a time costs a lint each, so that is kept for a proof, and for a
    file whose fixes brought a new fault.
    """

    def __init__(
        self,
        sources: Iterable[Source],
        lint: Lint,
        *,
        unsafe: bool,
        proof: Proof | None = None,
        barred: Mapping[Path, str] | None = None,
    ) -> None:
        """`barred` says why some of the sources are to be linted, but not changed."""
        self._barred = barred or {}
        self.changes = {source.path: Change(source, source) for source in sources}
        self._lint, self._unsafe, self._proof = lint, unsafe, proof
        self._objections: dict[object, str] = {}
        """What runs have turned down. Each question costs a run, so it is not asked every round."""
        self._states: dict[object, LintState] = {}
        self._runnable: dict[Path, Change] = {}
        """What no taking back goes behind."""

    def settle(self, findings: Iterable[Finding]) -> None:
        everything = set(self.changes)
        self._states[self._state(everything)] = LintState(self._sources(), list(findings))
        self._make_runnable(everything)
        first = self._lint_state(everything)
        if self._proof:
            self._settle_by_runs(self._proof, everything)
            return
        self._repeat(self._fix_all, everything)
        new = introduced(first, self._lint_state(everything))
        for files in dict.fromkeys(frozenset(files_behind(each)) for each in new):
            self._take_back(first, files)
        # Linting those few shows a fault, unless the way to it starts in yet another file.
        self._take_back(first, everything)

    def _make_runnable(self, everything: Collection[Path]) -> None:
        """Code that this torch cannot run comes first. Its cure stands, whatever it uncovers."""
        if any(map(_stops_the_code, self._lint_state(everything).findings)):
            self._repeat(
                lambda c, found: self._fix_all(c, [*filter(_stops_the_code, found)]), everything
            )
        if self._proof and self.contents() and self._proof.harm({}, self.contents()):
            # They are then tried one by one.
            self.changes = {p: Change(c.before, c.before) for p, c in self.changes.items()}
        self._runnable = {path: each.copy() for path, each in self.changes.items()}

    def _settle_by_runs(self, proof: Proof, everything: Collection[Path]) -> None:
        """Goes on until nothing more helps. One fault can hide another, or spoil its proof."""
        for _ in range(MAX_ROUNDS):
            before, self._objections = self.contents(), {}
            for _ in range(MAX_ROUNDS):
                self._repeat(lambda each, found: self._fix_one(each, found, set()), everything)
                if not self._unsafe or not self._fix_a_run_fault(proof):
                    break
            if self.contents() == before or not self._objections:
                return

    def _fix_a_run_fault(self, proof: Proof) -> bool:
        """Tries what may cure the faults that the models still show, until something does."""
        before = self.contents()
        for fault in proof.faults(before):
            for trial in self._trials(fault):
                change = self.changes[trial.span.path]
                listed = [(each.code, each.span.line) for each in change.refused]
                self._fix_one(change, [trial], set())
                if self.contents() != before:
                    return True
                if (trial.code, trial.span.line) in listed:
                    change.refused.pop()
        return False

    def _trials(self, finding: Finding) -> list[Finding]:
        if not self._proof or not self._unsafe:
            return []
        with overlay(self.contents()):
            return [each for each in self._proof.trials(finding) if each.span.path in self.changes]

    def contents(self) -> dict[Path, bytes]:
        return {path: change.after.data for path, change in self.changes.items() if change.differs}

    def results(self) -> tuple[FixResult, ...]:
        changes = self.changes.values()
        return tuple(fix for change in changes for fix in (*change.applied, *change.refused))

    def still_unfixable(self, findings: Iterable[Finding]) -> list[Finding]:
        """Those findings from before the fixes that no other finding's fix has cured."""
        now = self._lint_state(set(self.changes))
        first = LintState({path: change.before for path, change in self.changes.items()}, ())
        left = {
            (each.span.path, each.code, line)
            for each in now.findings
            if each.why_no_fix
            for line in former_lines(each, first, now)
        }
        return [each for each in findings if (each.span.path, each.code, each.span.line) in left]

    def _sources(self) -> dict[Path, Source]:
        return {path: change.after for path, change in self.changes.items()}

    def _state(self, paths: Collection[Path]) -> object:
        return frozenset(self.changes.keys() & paths), frozenset(self.contents().items())

    def _lint_state(self, paths: Collection[Path]) -> LintState:
        state = self._state(paths)
        if state not in self._states:
            with overlay(self.contents()):
                findings = list(self._lint([path for path in self.changes if path in paths]))
            self._states[state] = LintState(self._sources(), findings)
        return self._states[state]

    def _repeat(
        self,
        step: Callable[[Change, list[Finding]], None],
        everything: Collection[Path],
        only: Path | None = None,
    ) -> None:
        """Takes each file through the step, and lints again, until that changes nothing."""
        linted = everything
        for _ in range(MAX_ROUNDS + len(self._lint_state(everything).findings)):
            look = self._lint_state(linted)
            by_file = self._fixable(look.findings)
            for path, change in self.changes.items():
                # A cure can reach into another file, whose findings are then out of place.
                is_current = change.after.data == look.sources[path].data
                if path in linted and only in (None, path) and is_current:
                    change.refused = []
                    step(change, by_file[path])
            changed = [p for p, c in self.changes.items() if c.after.data != look.sources[p].data]
            if not changed and linted is everything:
                return
            # A fix can uncover a fault in another file, so the last look is at all of them.
            linted = changed or everything
        for path in changed:
            self.changes[path].abandon(_UNSETTLED)

    def _take_back(self, first: LintState, watched: Collection[Path]) -> None:
        """Finds the files whose fixes bring new faults to these, and fixes them with more care."""

        def faults() -> set[object]:
            now = self._lint_state(watched)
            new = introduced(first, now)
            return {(each.span.path, each.code, former_lines(each, first, now)) for each in new}

        def step(change: Change, findings: list[Finding]) -> None:
            self._fix_one(change, findings, watched)

        def search(paths: Sequence[Path]) -> None:
            """By halves, as each question costs a lint."""
            if not paths or not (brought := faults()):
                return
            made = {path: self.changes[path] for path in paths}
            self.changes |= {path: self._runnable[path].copy() for path in made}
            is_to_blame = not brought <= faults()
            if is_to_blame and len(paths) == 1:
                self._repeat(step, {*paths, *watched}, only=paths[0])
                return
            self.changes |= made
            if is_to_blame:
                search(paths[: len(paths) // 2])
                search(paths[len(paths) // 2 :])

        changed = list(self.contents())
        search([path for path in changed if path in watched])
        search([path for path in changed if path not in watched])

    def _fixable(self, findings: Iterable[Finding]) -> dict[Path, list[Finding]]:
        by_file = defaultdict(list)
        for each in sorted(findings, key=lambda f: (not (f.fix and f.fix.safe), f.span, f.code)):
            if is_fixable(each, unsafe=self._unsafe):
                by_file[each.span.path].append(each)
        return by_file

    def _fix_all(self, change: Change, findings: list[Finding]) -> None:
        """Checking a result costs a parse, so all are tried at once, and then by halves.

        Fixes that clash with an earlier one are left for later.
        """
        source, made, batches = change.after, Chosen(), [findings]
        while batches:
            batch, chosen, fitting = batches.pop(), Chosen(made.edits), []
            for finding in batch:
                if finding.fix and chosen.fits(finding.fix.edits):
                    chosen.add(finding.fix.edits)
                    fitting.append(finding)
            if not fitting:
                continue
            try:
                self._apply(change, fitting, source, list(chosen.edits))
                made = chosen
            except UnfixableError as error:
                if len(batch) == 1:
                    change.refused.append(_result(batch[0], reason=str(error)))
                else:
                    batches += [batch[len(batch) // 2 :], batch[: len(batch) // 2]]

    def _fix_one(self, change: Change, findings: list[Finding], watched: Collection[Path]) -> None:
        """The first that holds up. The places of the others are those of the file before it."""
        for finding in findings:
            saved = [(c, c.after, c.applied[:], c.refused[:]) for c in self.changes.values()]
            try:
                self._cure(change, finding, {*watched, *files_behind(finding)})
            except UnfixableError as error:
                for each, after, applied, refused in saved:
                    each.after, each.applied, each.refused = after, applied, refused
                change.refused.append(_result(finding, reason=str(error)))
            else:
                return

    def _cure(self, change: Change, finding: Finding, watched: Collection[Path]) -> None:
        """Makes the fix, and those for any fault that it brings. They stand or fall together."""
        contents, question = self.contents(), _question(change, finding)
        is_removal = finding.code == REMOVED_TORCHSCRIPT.code  # No export shows it, or its cure.
        doubt = self._proof and not is_removal and self._proof.doubt(finding, contents)
        if reason := doubt or self._objections.get(question):
            raise UnfixableError(reason)
        before, sources = self._lint_state(watched), self._sources()
        edits = finding.fix.edits if finding.fix else ()
        self._apply(change, [finding], change.after, edits)
        if not _stops_the_code(finding):
            self._cure_what_it_brings(before, watched)
        if not self._proof:
            return
        if is_removal:
            if harm := self._proof.harm(contents, self.contents()):
                self._objections[question] = harm
                raise UnfixableError(harm)
            return
        shown = LintState(sources, self._proof.faults(contents))
        for _ in range(_MOST_STEPS):
            objection = self._proof.objection(finding, contents, self.contents())
            if objection is None:
                return
            now = LintState(self._sources(), self._proof.faults(self.contents()))
            if not self._fix_each(introduced(shown, now)):
                break
            self._cure_what_it_brings(before, watched)
        assert objection is not None
        self._objections[question] = objection
        raise UnfixableError(objection)

    def _cure_what_it_brings(self, before: LintState, watched: Collection[Path]) -> None:
        for _ in range(MAX_ROUNDS):
            now = self._lint_state(watched)
            if not (new := introduced(before, now)):
                return
            if not self._fix_each(new):
                line = former_lines(new[0], before, now).start
                raise UnfixableError(_left_with(new[0], line, unsafe=self._unsafe))
        raise UnfixableError(_UNSETTLED)

    def _fix_each(self, findings: Sequence[Finding]) -> bool:
        """With its own fix, or under a proof with the likeliest. Whether anything changed."""
        before = self.contents()
        options = ([each] if each.fix else self._trials(each)[:1] for each in findings)
        for path, fixable in self._fixable([each for own in options for each in own]).items():
            if path in self.changes:
                self._fix_all(self.changes[path], fixable)
        return self.contents() != before

    def _apply(
        self, change: Change, findings: Sequence[Finding], source: Source, edits: Sequence[Edit]
    ) -> None:
        if reason := self._barred.get(source.path):
            raise UnfixableError(reason)
        result = edited_source(source, edits)
        own = (each.fix.edits for each in findings if each.fix)
        idle = (all(is_idle(edit, source.lines) for edit in each) for each in own)
        if result.data == change.after.data or any(idle):
            raise UnfixableError("it changes nothing")
        change.after = result
        for each in findings:
            proven = bool(self._proof) and each.code != REMOVED_TORCHSCRIPT.code
            change.applied.append(replace(_result(each), applied=True, proven=proven))


def _stops_the_code(finding: Finding) -> bool:
    return finding.code == REMOVED_TORCHSCRIPT.code and finding.severity == "error"


def _question(change: Change, finding: Finding) -> object:
    """Stays the same while other fixes move the finding's line."""
    line, edits = finding.span.line, finding.fix.edits if finding.fix else ()
    texts = tuple(edit.text for edit in edits if edit.line <= line <= edit.end_line)
    return finding.span.path, finding.code, tuple(change.after.lines[line - 2 : line + 1]), texts


def _result(finding: Finding, reason: str | None = None) -> FixResult:
    message = finding.fix.message if finding.fix else ""
    return FixResult(finding.code, finding.span, message, applied=False, reason=reason)


def _left_with(fault: Finding, line: int, *, unsafe: bool) -> str:
    cure = "which this run cannot fix"
    if fault.fix and not fault.fix.safe and not unsafe:
        cure = "whose fix needs --unsafe-fixes"
    return f"it would bring {fault.code} at {display_path(fault.span.path)}:{line}, {cure}"


def is_fixable(finding: Finding, *, unsafe: bool) -> bool:
    return finding.fix is not None and finding.is_live and (finding.fix.safe or unsafe)
