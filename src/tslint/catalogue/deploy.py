"""What breaks after a successful export."""

from tslint.core.rule import Rule

RULES: tuple[Rule, ...] = ()
