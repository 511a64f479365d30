"""Whether code runs under a handler, which may expect the very error that it raises."""

from collections import defaultdict
from weakref import WeakKeyDictionary

import libcst as cst

from tslint.analysis.events import Enter, Place
from tslint.analysis.flow.state import Run
from tslint.analysis.source.fragment import Fragment, walk

_handled: "WeakKeyDictionary[Fragment, set[cst.CSTNode]]" = WeakKeyDictionary()


class Handlers:
    def __init__(self, run: Run) -> None:
        # A fix changes a function for all its callers, not only for those that led to the finding.
        self._callers: defaultdict[Fragment, list[Place]] = defaultdict(list)
        for event in run.events:
            if type(event) is Enter:
                phase, callers = event.callee.phase, event.callee.callers
                own = (each for each in callers if each.activation.phase == phase)
                self._callers[event.callee.fragment] += own

    def cover(self, place: Place) -> bool:
        """In its own function, or in any that leads to it."""
        pending, seen = [place], set[Fragment]()
        for each in pending:
            fragment = each.activation.fragment
            if each.node in _handled_nodes(fragment):
                return True
            if fragment not in seen:
                seen.add(fragment)
                pending += self._callers[fragment]
        return False


def _handled_nodes(fragment: Fragment) -> set[cst.CSTNode]:
    if fragment not in _handled:
        blocks = (node for node in walk(fragment.root) if isinstance(node, cst.Try | cst.With))
        bodies = (block.body for block in blocks if _catches(block))
        _handled[fragment] = {node for body in bodies for node in walk(body)}
    return _handled[fragment]


def _catches(block: cst.Try | cst.With) -> bool:
    if isinstance(block, cst.Try):
        return bool(block.handlers)
    names = (node for item in block.items for node in walk(item) if isinstance(node, cst.Name))
    return any(name.value == "suppress" for name in names)
