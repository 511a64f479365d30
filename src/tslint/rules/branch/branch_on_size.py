from tslint.analysis.events import Branch, Call
from tslint.analysis.values import Size, varying_size
from tslint.catalogue.branch import BRANCH_ON_SIZE
from tslint.rules.check import GRAPHS, Problem, check, operators
from tslint.rules.phrases import a_size, origin, quote


@check(Branch)
def branch_on_size(branch: Branch) -> Problem | None:
    size = branch.value
    if not isinstance(size, Size) or not size.varies or branch.loops or branch.refills:
        return None
    if size.is_as_read and not size.follows_data:
        return None  # Only an empty input would take the other side.
    message = f"{quote(branch.place)} depends on {a_size(size)}; only the example's side is kept"
    return Problem(BRANCH_ON_SIZE, branch.place, message, GRAPHS, (origin(size),))


@check(Call, operators("scaled_dot_product_attention"))
def causal_flag(call: Call) -> Problem | None:
    size = varying_size(call.keywords.get("is_causal"))
    if size is None:
        return None
    message = f"`is_causal` depends on {a_size(size)}; only the example's choice is kept"
    cure = (
        "build the mask from the sizes and pass it as `attn_mask`; a constant is right only "
        "if it suits every length"
    )
    return Problem(BRANCH_ON_SIZE, call.place, message, GRAPHS, (origin(size),), cure)
