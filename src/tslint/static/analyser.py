"""Analyses one file: interprets its models for each target, and runs the checks on the events."""

from collections.abc import Container, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from weakref import WeakKeyDictionary

from tslint.analysis.diagnostics import Diagnostics
from tslint.analysis.entry_points import FileInterpreter
from tslint.analysis.examples import ExampleInterpreter, models_with_examples
from tslint.analysis.flow.state import Run
from tslint.analysis.named_model import ModelInterpreter, NamedModel, UnknownModelError
from tslint.analysis.source.parsing import ParseError, TooDeepError
from tslint.analysis.source.project import Module, Project
from tslint.catalogue.source import SYNTAX_ERROR, UNREADABLE_FILE
from tslint.core.errors import internal_error
from tslint.core.finding import Finding, Span
from tslint.core.settings import ModelSettings, Settings
from tslint.rules.check import Check, Problem
from tslint.rules.registry import checks_for
from tslint.rules.rewrites import Rewriter
from tslint.rules.source.removed_torchscript import removed_names
from tslint.static.cache import digest_of
from tslint.static.reporting import candidate_for, module_class
from tslint.static.result import Candidate, FileResult, Unfollowed, Use


class Analyser:
    def __init__(self, settings: Settings, shown: Container[Path] | None = None) -> None:
        """If `shown` is given, fixes are worked out only in those files."""
        self._settings, self._shown = settings, shown
        self._project, self._with_examples = Project(settings), models_with_examples(settings)
        self._digests: WeakKeyDictionary[Module, str] = WeakKeyDictionary()

    def analyse(self, path: Path, model: NamedModel | None = None) -> FileResult:
        """Every model in the file, or only the one that is named."""
        module, result = self._project.module(path), FileResult()
        read, missing = {path}, set[str]()
        if module.error is not None:
            result.candidates.append(self._unreadable(module))
        lookups = Run(self._project, "trace")
        try:
            removed = removed_names(lookups, module, self._settings)
            result.candidates += (Candidate(each, each.span.line) for each in removed)
        except Exception as error:
            result.errors.append(internal_error(f"the rule removed-torchscript on {path}", error))
        read |= lookups.files_read
        missing |= lookups.files_missed
        lookups.release()
        passes = [None, *(() if model else self._with_examples.get(path, ()))]
        for examples, capture in product(passes, self._settings.captures):
            run = Run(self._project, capture)
            try:
                if examples is None:
                    self._analyse_for(run, module, model, result)
                else:
                    self._analyse_examples(run, module, examples, result)
            except UnknownModelError:
                raise
            except Exception as error:
                result.errors.append(internal_error(f"the analysis on {path}", error))
            read |= run.files_read
            missing |= run.files_missed
            result.skipped += [(str(file), line) for file, line in sorted(run.not_analysed)]
            run.release()
        result.candidates = list(dict.fromkeys(result.candidates))
        result.read = dict(sorted((str(file), self._digest(file)) for file in read if file.suffix))
        result.missing = sorted(missing)
        self._project.done_with(path)
        return result

    def _analyse_for(
        self, run: Run, module: Module, model: NamedModel | None, result: FileResult
    ) -> None:
        settings = self._settings
        interpreter = (
            ModelInterpreter(run, module, model)
            if model
            else FileInterpreter(run, module, settings.entry_points)
        )
        result.modules = [module_class(cls) for cls in interpreter.classes]
        interpreter.interpret()
        result.uses += [Use(module_class(cls), always) for cls, always in run.submodules.items()]
        result.unfollowed += [
            Unfollowed(limit, str(call.span.path), call.span.line, str(callee_file))
            for (limit, _), (call, callee_file) in run.not_followed.items()
        ]
        if model:
            result.unseen += (
                place.span for place in run.unseen_layers if place.activation.function
            )
        rewriter = Rewriter(run, settings)
        for problem, candidate in self._found(run, module.path, result):
            result.candidates.append(self._with_fix(candidate, problem, rewriter, result))

    def _analyse_examples(
        self, run: Run, module: Module, model: ModelSettings, result: FileResult
    ) -> None:
        """These findings get no fix, which would have to suit other inputs too."""
        ExampleInterpreter(run, module, model).interpret()
        known = {(each.finding.span.path, each.statement) for each in result.candidates}
        for _, candidate in self._found(run, module.path, result):
            if (candidate.finding.span.path, candidate.statement) not in known:
                result.candidates.append(candidate)

    def _found(
        self, run: Run, path: Path, result: FileResult
    ) -> Iterator[tuple[Problem, Candidate]]:
        settings, diagnostics = self._settings, Diagnostics(run)
        targets = tuple(n for n in settings.targets if settings.capture_of(n) == run.capture)
        seen = set()
        explained: set[object] = set()
        for problem in sorted(self._problems(run, path, result), key=lambda p: p.fallback):
            place = problem.place
            if problem.fallback and not explained.isdisjoint((place.node, place.statement)):
                continue
            key = (problem.rule, problem.place.node, problem.place.activation)
            if key not in seen:
                seen.add(key)
                harmed = problem.captures if problem.for_any_target else targets
                candidate = candidate_for(problem, harmed, diagnostics)
                if candidate is not None and not problem.fallback:
                    # Curing a pin seldom cures anything else in its statement.
                    explained.add(place.node if problem.rule.kind == "device" else place.statement)
                if candidate is not None:
                    yield problem, candidate

    def _with_fix(
        self, candidate: Candidate, problem: Problem, rewriter: Rewriter, result: FileResult
    ) -> Candidate:
        path = candidate.finding.span.path
        if self._shown is not None and path not in self._shown:
            if str(path) not in result.unfixed:
                result.unfixed.append(str(path))
            return candidate
        try:
            fix, why_no_fix = rewriter.fix_for(problem)
        except Exception as error:
            message = internal_error(f"the fix for {problem.rule.name} on {path}", error)
            if message not in result.errors:
                result.errors.append(message)
            return candidate  # The finding is right without its fix.
        return replace(
            candidate, finding=replace(candidate.finding, fix=fix, why_no_fix=why_no_fix)
        )

    def _problems(self, run: Run, path: Path, result: FileResult) -> Iterator[Problem]:
        broken: set[Check] = set()
        for event in run.events:
            for check in checks_for(event):
                if (event.place.dormant and not check.dormant) or check in broken:
                    continue
                try:
                    found = check.function(event)
                    problems = [found] if isinstance(found, Problem) else list(found or ())
                except Exception as error:
                    broken.add(check)
                    result.errors.append(internal_error(f"{_rule_of(check)} on {path}", error))
                    continue
                yield from (item for item in problems if item and item.harms(run.capture))

    def _unreadable(self, module: Module) -> Candidate:
        error = module.error
        line, column = (error.line, error.column) if isinstance(error, ParseError) else (1, 1)
        line = min(line, len(module.source.lines))
        syntax = isinstance(error, ParseError) and not isinstance(error, TooDeepError)
        span = Span(module.path, line, column, line, column + 1)
        rule = SYNTAX_ERROR if syntax else UNREADABLE_FILE
        return Candidate(Finding.of(rule, span, str(error), self._settings.targets), line)

    def _digest(self, path: Path) -> str:
        module = self._project.module(path)
        if module not in self._digests:
            self._digests[module] = digest_of(module.source.data)
        return self._digests[module]


def _rule_of(check: Check) -> str:
    return f"the rule {check.function.__module__.rpartition('.')[2].replace('_', '-')}"
