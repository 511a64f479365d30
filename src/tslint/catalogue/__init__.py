"""Every rule's code, name and advice. Kept apart from the checks, so that it loads at once."""

from types import ModuleType

from tslint.catalogue import (
    branch,
    data,
    deploy,
    device,
    export,
    export_call,
    operators,
    script,
    shape,
    shipped,
    source,
    state,
    trace,
)
from tslint.core.rule import Rule


def rules_in(family: ModuleType) -> list[Rule]:
    """The rules that one file of the catalogue describes, in its order."""
    return [member for member in vars(family).values() if isinstance(member, Rule)]


RULES: dict[str, Rule] = {
    rule.code: rule
    for family in (
        source,
        shape,
        branch,
        data,
        device,
        state,
        trace,
        script,
        export,
        export_call,
        operators,
        deploy,
        shipped,
    )
    for rule in rules_in(family)
}
