import libcst as cst

from tslint.analysis.events import AttributeWrite
from tslint.analysis.values import Const, Seq, Tensor, leaves
from tslint.catalogue.state import STATE_UPDATE
from tslint.rules.check import GRAPHS, Problem, check
from tslint.rules.measured import failures

_MEASURED = "buffer_update"
_SAME_NUMBERS = frozenset(
    "to type type_as float double half cuda cpu contiguous detach clone".split()
)


@check(AttributeWrite)
def state_update(write: AttributeWrite) -> Problem | None:
    if not write.stale or write.guarded or isinstance(write.value, Const):
        return None
    in_place = write.in_place and not isinstance(write.value, Seq)
    if in_place and not (write.to_buffer and write.accumulates):
        return None
    if _keeps_its_value(write):
        return None
    held = list(leaves(write.value))
    if held and all(isinstance(leaf, Tensor) and leaf.recast for leaf in held):
        return None
    reads = [place for place in write.reads if place.statement is not write.place.statement]
    if not reads:
        return None
    targets: tuple[str, ...] = ()
    if in_place or (write.to_buffer and write.place.activation.exporter == "export"):
        # The graph repeats such an update, and some runtimes then forget it.
        targets = tuple(each[0] for each in failures(write.place, _MEASURED, lambda _: {}))
        if not targets:
            return None
    message = f"`{write.name}` carries state to the next call; the exported model never updates it"
    notes = ((reads[0], "it is read here"),)
    return Problem(
        STATE_UPDATE, write.place, message, GRAPHS, notes, matters_at=tuple(reads), targets=targets
    )


def _keeps_its_value(write: AttributeWrite) -> bool:
    """As in `self.eps = self.eps`, or `self.grid = self.grid.to(x)`."""
    if write.value is write.previous and isinstance(write.value, Tensor):
        return not write.in_place
    statement = write.place.statement
    if not isinstance(statement, cst.Assign):
        return False
    value = statement.value
    while isinstance(value, cst.Call) and isinstance(value.func, cst.Attribute):
        if value.func.attr.value not in _SAME_NUMBERS:
            return False
        value = value.func.value
    return write.place.code(value) == write.place.code(write.place.node)
