"""Tells a cache from other state: a test of an attribute decides whether it is written."""

from dataclasses import dataclass

from tslint.analysis.events import AttributeWrite, Branch
from tslint.analysis.values import Object

Attribute = tuple[Object, str]


@dataclass(slots=True, eq=False)
class CacheGuard:
    """An undecided `if`, with the attributes that its outcome rests on."""

    tested: set[Attribute]
    asked: list[Branch]

    def cover(self, writes: list[AttributeWrite]) -> None:
        """Mark the writes that happen on one side only, if they refill what was tested."""
        refill = next((w for w in writes if (w.owner, w.name) in self.tested), None)
        if refill is None:
            return
        for write in writes:
            # A value computed from its own past is state, whatever guards it.
            write.guarded = not any(at.statement is write.place.statement for at in write.reads)
        for branch in self.asked:
            branch.refills = refill.name
