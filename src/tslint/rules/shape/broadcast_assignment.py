from tslint.analysis.events import SliceWrite
from tslint.analysis.shapes import ONE, Varies
from tslint.catalogue.shape import BROADCAST_ASSIGNMENT
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.phrases import quote


@check(SliceWrite)
def broadcast_assignment(write: SliceWrite) -> Problem | None:
    wanted, given = write.selected.dims, write.value.shape.dims
    if wanted is None and given is None:
        # Of two shapes whose rank is not known, only the leading axes can be compared.
        wanted = [write.selected.at(axis) for axis in range(3)]
        given = [write.value.shape.at(axis) for axis in range(3)]
    if not wanted or not given or len(given) > len(wanted):
        return None
    padded = [ONE] * (len(wanted) - len(given)) + given
    stretched = [a for a, b in zip(wanted, padded, strict=True) if b is ONE and a is not ONE]
    varying = (*stretched, *given) if stretched else ()
    if not any(dim.varies >= Varies.LIKELY for dim in varying):
        return None
    message = f"the value is broadcast into {quote(write.place)}, and the trace freezes its shape"
    return Problem(BROADCAST_ASSIGNMENT, write.place, message, TRACE)
