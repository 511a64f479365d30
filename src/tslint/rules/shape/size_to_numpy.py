from tslint.analysis.events import Call
from tslint.analysis.library.vocabulary import NUMPY_OF_NUMBERS
from tslint.analysis.values import varying_size
from tslint.catalogue.shape import SIZE_TO_NUMPY
from tslint.core.targets import CAPTURES, Capture
from tslint.rules.check import JIT, Problem, check
from tslint.rules.phrases import a_size, called, origin, use

_HARMED: dict[str, tuple[Capture, ...]] = {
    "numpy.prod": JIT,
    **dict.fromkeys(NUMPY_OF_NUMBERS, CAPTURES),
}


@check(Call, "numpy.*")
def size_to_numpy(call: Call) -> Problem | None:
    size = varying_size(*call.arguments())
    if size is None or call.name.startswith("numpy.random."):
        return None
    targets = _HARMED.get(call.name, (*JIT, "export"))
    targets = CAPTURES if call.converted or call.steers else targets
    message = f"{called(call)} freezes {a_size(size)}"
    return Problem(SIZE_TO_NUMPY, call.place, message, targets, (origin(size), use(call)))
