from tslint.analysis.events import Branch, Call, Place
from tslint.analysis.values import live_tensor
from tslint.catalogue.export import CHECK_OF_VALUES
from tslint.rules.check import EXPORTS, Problem, check, operators


def _refused(place: Place) -> Problem:
    message = "this check needs a tensor's values, and the exporter has none"
    # A branch that does more than check is TSL303's.
    return Problem(CHECK_OF_VALUES, place, message, EXPORTS, even_in_checks=True, fallback=True)


@check(Branch)
def tested_value(branch: Branch) -> Problem | None:
    return _refused(branch.place) if live_tensor(branch.value) else None


@check(Call, operators("_assert"))
def asserted_value(call: Call) -> Problem | None:
    return _refused(call.place) if live_tensor(call.argument(0, "condition")) else None
