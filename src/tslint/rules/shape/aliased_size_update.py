from tslint.analysis.events import Operation
from tslint.analysis.values import Size
from tslint.catalogue.shape import ALIASED_SIZE_UPDATE
from tslint.rules.check import TRACE, Problem, check
from tslint.rules.phrases import origin, quote


@check(Operation)
def aliased_size_update(update: Operation) -> Problem | None:
    if not update.in_place or not isinstance(update.left, Size) or update.used_at is None:
        return None
    other = quote(update.used_at)
    message = f"a traced size is a tensor, so {quote(update.place)} also changes {other}"
    notes = (origin(update.left), (update.used_at, "the changed size is used here"))
    return Problem(ALIASED_SIZE_UPDATE, update.place, message, TRACE, notes)
