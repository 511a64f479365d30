"""Turns the problems that rules saw into findings, with the story of how each is reached."""

import dataclasses

from tslint.analysis.diagnostics import Diagnostics
from tslint.analysis.events import Activation, Place
from tslint.analysis.values import Class
from tslint.core.finding import Finding, ModuleClass, Related, Span
from tslint.core.rule import FROZEN_KINDS, Severity
from tslint.rules.check import Problem
from tslint.rules.phrases import quote
from tslint.static.result import Candidate


def module_class(cls: Class) -> ModuleClass:
    return ModuleClass(cls.module.path, cls.outline.name, cls.outline.region.line)


def candidate_for(
    problem: Problem, targets: tuple[str, ...], diagnostics: Diagnostics
) -> Candidate | None:
    place = problem.place
    targets = tuple(name for name in targets if name in (problem.targets or targets))
    if not targets:
        return None
    calls = diagnostics.path_to(place)
    if calls is None and not problem.even_in_checks:
        return None
    if problem.matters_at and all(diagnostics.path_to(at) is None for at in problem.matters_at):
        return None
    if not _is_written(place):
        return None
    span, exporter = place.span, place.activation.exporter
    own_help = exporter == "trace" or "trace" not in problem.captures
    finding = Finding.of(
        problem.rule,
        span,
        _message(problem),
        targets,
        severity=_severity(problem),
        help=(problem.help if own_help else None) or problem.rule.help_for((exporter,)),
        related=_story(problem, span, calls or []),
    )
    owners, roots = _reached_from(place.activation)
    finding = dataclasses.replace(
        finding,
        owners=owners,
        follows_values=problem.follows_values,
        in_forward=place.activation.phase == "forward",
        subject=problem.subject,
    )
    statement = place.at(place.statement).span.line if place.statement else span.line
    return Candidate(finding, statement, roots, problem.outermost_only)


def _message(problem: Problem) -> str:
    """What the other exporters freeze, the compiler refuses."""
    place = problem.place
    frozen = problem.rule.kind in FROZEN_KINDS and "trace" in problem.captures
    if frozen and place.activation.exporter == "script":
        return f"TorchScript cannot compile {quote(place, place.node)}"
    return problem.message


def _is_written(place: Place) -> bool:
    """False for the call with which the analysis itself starts a model."""
    activation = place.activation
    return activation.function is not None or activation.phase in ("script", "global")


def _severity(problem: Problem) -> Severity | None:
    """What fails only under a condition does not fail as written."""
    if problem.rule.severity == "error" and problem.place.conditional:
        return problem.severity or "warning"
    return problem.severity


def _story(problem: Problem, span: Span, calls: list[Place]) -> tuple[Related, ...]:
    notes = [(place, text) for place, text in problem.notes if place and _is_written(place)]
    story = [Related(place.span, text) for place, text in notes]
    story = [item for item in story if (item.span.path, item.span.line) != (span.path, span.line)]
    steps = [place for place in calls if place.activation.function and _is_written(place)]
    if problem.place.activation.phase == "forward":
        story += [Related(step.span, f"called from `{_name(step.activation)}`") for step in steps]
    return tuple(dict.fromkeys(story))


def _name(activation: Activation) -> str:
    owner = activation.function and activation.function.owner
    return f"{owner.outline.name}.{activation.name}" if owner else activation.name


def _reached_from(start: Activation) -> tuple[tuple[ModuleClass, ...], tuple[ModuleClass, ...]]:
    """The nearest models whose methods lead to this function, and the outermost ones."""
    owners: set[Class] = set()
    roots: set[Class | None] = set()
    pending = [(start, False)]
    seen = set(pending)
    for activation, owned in pending:
        is_method = bool(activation.function and activation.function.owner)
        if activation.owner and is_method and not owned:
            owners.add(activation.owner)
            owned = True
        callers = [call.activation for call in activation.callers if call.activation.function]
        if not callers:
            roots.add(None if activation.exported else activation.owner)
        for step in ((caller, owned) for caller in callers):
            if step not in seen:
                seen.add(step)
                pending.append(step)
    outermost = [] if None in roots else [root for root in roots if root]
    return tuple(sorted(map(module_class, owners))), tuple(sorted(map(module_class, outermost)))
