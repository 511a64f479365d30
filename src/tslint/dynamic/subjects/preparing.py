"""What every way in shares: from a built model to a subject, and from that to its examination."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import torch

from tslint.core.errors import suggestion
from tslint.core.finding import Finding
from tslint.core.listing import first_few
from tslint.core.settings import DimBounds, Settings
from tslint.dynamic.examining.examine import examine, failed
from tslint.dynamic.files.serving.checks import check_export
from tslint.dynamic.probes import declared
from tslint.dynamic.records.artifact import Unchecked
from tslint.dynamic.records.example import Example
from tslint.dynamic.records.results import Examination
from tslint.dynamic.records.specs import InputSpec, dimension_names, given_sizes
from tslint.dynamic.records.subject import Subject
from tslint.dynamic.subjects.building.loading import Builder, explain, has_own_weights, step
from tslint.dynamic.subjects.inference import Rehearsal, infer
from tslint.dynamic.subjects.inference.signature import omitted
from tslint.dynamic.subjects.jobs import Watcher
from tslint.dynamic.targets.base import ExportHook

_MOST_NAMES = 4


@dataclass(frozen=True)
class Given:
    """What the user said about the calls. All of it may be missing."""

    examples: tuple[Example, ...] = ()
    specs: tuple[InputSpec, ...] = ()
    bounds: Mapping[str, DimBounds] = field(default_factory=dict)
    method: str = "forward"
    constants: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Prepared:
    subject: Subject
    remarks: tuple[str, ...] = ()


def prepare(
    name: str, model: Any, build: Builder, given: Given, seed: int, *, saw_checkpoint: bool = False
) -> Prepared:
    """Makes a subject of `model`, which came from `build` and is reused if nothing ran it."""
    _require_method(model, given.method)
    is_untrained = not saw_checkpoint and not has_own_weights(model)
    unused = [model]

    def rehearsal() -> Rehearsal:
        unused.clear()
        return Rehearsal(model, given.method, given.constants)

    def accepts(example: Example) -> bool:
        return rehearsal().accepts(example)

    if not given.examples:
        given = replace(
            given, specs=declared.with_masks(given.specs, getattr(model, given.method, model))
        )
    specs, remarks = declared.tensor_specs(given.specs), []
    guessed, source = False, None
    with step("making its input"):
        if examples := given.examples:
            _require_agreement(examples, given.specs)
        elif given.specs:
            examples = (declared.first_accepted(given.specs, given.bounds, seed, accepts),)
        else:
            inferred = infer(rehearsal(), seed)
            examples, specs, remarks = (inferred.example,), inferred.specs, [inferred.remark]
            guessed, source = inferred.guessed, inferred.source
            remarks += _unpassed(getattr(model, given.method), inferred.example, given)
    subject = Subject(
        name,
        lambda: unused.pop() if unused else build(),
        examples,
        specs,
        given.bounds,
        given.constants,
        given.method,
        guessed=guessed,
        drawn=bool(given.specs) and not given.examples,
        open_sizes=frozenset(() if given.examples else dimension_names(given.specs))
        - set(given_sizes(given.specs)),
        may_reinitialise=is_untrained,
        example_source=source,
    )
    return Prepared(subject, tuple(remarks))


def _unpassed(method: Callable[..., Any], example: Example, given: Given) -> list[str]:
    names = omitted(method, example, given.constants)
    listed = first_few((f"`{name}`" for name in names), _MOST_NAMES)
    remark = f"{listed} stayed None; if you pass a tensor there, name it in `inputs`"
    return [remark] if names else []


def examined(
    prepared: Prepared,
    settings: Settings,
    suspects: Sequence[Finding],
    watcher: Watcher | None = None,
    hooks: Sequence[ExportHook] = (),
) -> Examination:
    subject = prepared.subject
    subject = replace(subject, bounds={**subject.bounds, **settings.dims})
    if watcher and not watcher.wants_export:
        return Examination(subject.name, (), change=watcher.change_in(subject, settings))
    try:
        result = examine(subject, settings, suspects, hooks=(*hooks, check_export))
    except SystemExit as stop:
        reason = f"it called {explain(stop)} while it ran; let it raise an error instead"
        return failed(subject.name, reason, settings, named=subject.named)
    change = watcher.change_in(subject, settings) if watcher else None
    judged = subject.file.path if subject.file and subject.file.is_on_disk else None
    outcomes = (
        replace(
            outcome,
            remarks=(*prepared.remarks, *outcome.remarks),
            artifact=outcome.artifact or judged,
        )
        for outcome in result.outcomes
    )
    return replace(result, outcomes=tuple(outcomes), change=change)


def has_method(model: Any, method: str) -> bool:
    found = getattr(model, method, None)
    return callable(found) and getattr(found, "__func__", found) is not torch.nn.Module.forward


def _require_method(model: Any, method: str) -> None:
    if isinstance(model, torch.nn.Module) and not has_method(model, method):
        own = [name for name in dir(type(model)) if not hasattr(torch.nn.Module, name)]
        advice = suggestion(method, own, "set `method` to the one to export")
        raise Unchecked(f"{type(model).__name__} has no method `{method}`; {advice}")


def _require_agreement(examples: Sequence[Example], specs: Sequence[InputSpec]) -> None:
    for example in examples if specs else ():
        if misfit := declared.misfit(specs, example):
            raise Unchecked(
                f"its `inputs` {misfit}; "
                "make them agree, or give only one of `inputs` and `examples`"
            )
