"""Every rule's code, name and advice. Kept apart from the checks, so that it loads at once."""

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
    for rule in family.RULES
}
