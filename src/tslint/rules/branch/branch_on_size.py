from tslint.analysis.events import Branch
from tslint.analysis.values import Size
from tslint.catalogue.branch import BRANCH_ON_SIZE
from tslint.core.settings import Settings
from tslint.rules.check import GRAPHS, Problem, check
from tslint.rules.wording import a_size, origin, quote


@check(Branch)
def branch_on_size(branch: Branch, settings: Settings) -> Problem | None:
    size = branch.value
    if not isinstance(size, Size) or not size.varies or branch.loops or branch.refills:
        return None
    if size.form in ("axis", "count") and not size.follows_data:
        return None  # Only an empty input would take the other side.
    message = f"{quote(branch.place)} depends on {a_size(size)}; only the example's side is kept"
    return Problem(BRANCH_ON_SIZE, branch.place, message, GRAPHS, (origin(size),))
