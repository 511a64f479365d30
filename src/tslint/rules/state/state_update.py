from tslint.analysis.events import AttributeWrite
from tslint.analysis.values import Const, Seq, Tensor, leaves
from tslint.catalogue.state import STATE_UPDATE
from tslint.core.settings import Settings
from tslint.core.targets import Capture
from tslint.rules.check import GRAPHS, Problem, check


@check(AttributeWrite)
def state_update(write: AttributeWrite, settings: Settings) -> Problem | None:
    if not write.stale or write.guarded or isinstance(write.value, Const):
        return None
    if write.in_place and not isinstance(write.value, Seq):
        return None  # The graph repeats an update that is made in place.
    held = list(leaves(write.value))
    if held and all(isinstance(leaf, Tensor) and leaf.recast for leaf in held):
        return None
    reads = [place for place in write.reads if place.statement is not write.place.statement]
    if not reads:
        return None
    targets: tuple[Capture, ...] = ("trace", "onnx") if write.to_buffer else GRAPHS
    message = f"`{write.name}` carries state to the next call; the exported model never updates it"
    notes = ((reads[0], "it is read here"),)
    return Problem(STATE_UPDATE, write.place, message, targets, notes, matters_at=tuple(reads))
