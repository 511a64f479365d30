from tslint.analysis.events import Branch, Call, Place
from tslint.analysis.values import NONE, live_tensor, truth
from tslint.catalogue.export import CHECK_OF_VALUES
from tslint.core.targets import Capture
from tslint.rules.check import EXPORTS, Problem, check, operators
from tslint.rules.file_facts import facts_of
from tslint.rules.phrases import called

_ONLY_WRAP = ("Independent", "TransformedDistribution", "MixtureSameFamily", "Distribution")


def _refused(place: Place, captures: tuple[Capture, ...] = EXPORTS) -> Problem:
    message = "this check needs a tensor's values, and the exporter has none"
    # A branch that does more than check is TSL303's.
    return Problem(CHECK_OF_VALUES, place, message, captures, even_in_checks=True, fallback=True)


@check(Branch)
def tested_value(branch: Branch) -> Problem | None:
    return _refused(branch.place) if live_tensor(branch.value) else None


@check(Call, operators("_assert"))
def asserted_value(call: Call) -> Problem | None:
    return _refused(call.place) if live_tensor(call.argument(0, "condition")) else None


@check(Call, operators("equal allclose"))
def compared_values(call: Call) -> Problem | None:
    return _refused(call.place) if live_tensor(*call.args) else None


@check(Call, "int", "float", operators("item"))
def converted_value(call: Call) -> Problem | None:
    """The ONNX exporter has a second way to capture a model, which takes these in a check."""
    is_refused = call.short_name != "item" or call.steers
    return _refused(call.place, ("export",)) if is_refused and live_tensor(*call.args) else None


@check(Call, "torch.distributions.*")
def validated_parameters(call: Call) -> Problem | None:
    name, asked = call.short_name, call.keywords.get("validate_args", NONE)
    if not name[0].isupper() or name.endswith("Transform") or name in _ONLY_WRAP:
        return None
    if call.open_ended or not (asked is NONE or truth(asked)):
        return None
    if facts_of(call.place.activation.fragment.source).names("^set_default_validate_args$"):
        return None
    message = f"{called(call)} checks the values of its parameters, and the exporter has none"
    cure = "pass `validate_args=False`"
    # Another file may turn the checks off for all distributions.
    return Problem(CHECK_OF_VALUES, call.place, message, EXPORTS, help=cure, severity="warning")
