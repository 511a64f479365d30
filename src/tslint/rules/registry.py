"""Every check in the files of each family's folder, found by the event that it reads."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

from tslint.analysis.events import Call, Event
from tslint.rules import (
    branch,
    data,
    deploy,
    device,
    export,
    export_call,
    script,
    shape,
    state,
    trace,
)
from tslint.rules.check import Check

_FAMILIES = (shape, branch, data, device, state, trace, script, export, export_call, deploy)
CHECKS: tuple[Check, ...] = tuple(
    member
    for family in _FAMILIES
    for file in iter_modules(family.__path__, f"{family.__name__}.")
    for member in vars(import_module(file.name)).values()
    if isinstance(member, Check)
)


def checks_for(event: Event) -> tuple[Check, ...]:
    name = event.name if type(event) is Call else ""
    kind: type = type(event)
    return _matching(kind, name, event.place.activation.phase)


@cache
def _matching(kind: type, name: str, phase: str) -> tuple[Check, ...]:
    spellings = {name, *(f"{name[:at]}.*" for at, sign in enumerate(name) if sign == ".")}
    return tuple(
        check
        for check in CHECKS
        if check.event is kind and phase in check.phases
        if not check.names or not check.names.isdisjoint(spellings)
    )
