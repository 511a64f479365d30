from tslint.analysis.events import Lookup, Operation
from tslint.analysis.values import Seq, varying_size
from tslint.catalogue.shape import SIZE_IN_SEQUENCE
from tslint.rules.check import GRAPHS, Problem, check
from tslint.rules.phrases import a_size, origin


@check(Operation)
def repeated_by_size(operation: Operation) -> Problem | None:
    size = varying_size(operation.right) if isinstance(operation.left, Seq) else None
    if size is None:
        return None
    message = f"a sequence is repeated by {a_size(size)}, so its length is frozen"
    return Problem(SIZE_IN_SEQUENCE, operation.place, message, GRAPHS, (origin(size),))


@check(Lookup)
def indexed_by_size(lookup: Lookup) -> Problem | None:
    size = varying_size(lookup.index)
    if size is None:
        return None
    message = f"a Python sequence is indexed by {a_size(size)}, so the choice is frozen"
    return Problem(SIZE_IN_SEQUENCE, lookup.place, message, GRAPHS, (origin(size),))
