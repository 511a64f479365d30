from tslint.analysis.events import Branch
from tslint.analysis.values import varying_size
from tslint.catalogue.state import STALE_CACHE
from tslint.rules.check import GRAPHS, Problem, check
from tslint.rules.phrases import origin


@check(Branch)
def stale_cache(branch: Branch) -> Problem | None:
    size = varying_size(branch.value) if branch.refills and not branch.loops else None
    if size is None:
        return None
    message = f"once `{branch.refills}` is filled, the exported model keeps it for every size"
    return Problem(STALE_CACHE, branch.place, message, GRAPHS, (origin(size),))
