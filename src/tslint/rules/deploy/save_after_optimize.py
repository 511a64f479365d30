import re

from tslint.analysis.events import Call
from tslint.analysis.library.exporters import original_model
from tslint.analysis.library.layers import kind_of, objects_within
from tslint.analysis.values import Foreign, Instance, Object, Value
from tslint.catalogue.deploy import SAVE_AFTER_OPTIMIZE
from tslint.rules.check import JIT, Problem, check
from tslint.rules.deploy.save_calls import SAVES, saved_module


@check(Call, SAVES, phases=("script",))
def save_after_optimize(call: Call) -> Problem | None:
    module = saved_module(call)
    if not isinstance(module, Foreign) or module.name != "torch.jit.optimize_for_inference":
        return None
    if not _may_convolve(original_model(module)):
        return None
    message = "saved after `optimize_for_inference`, a model with a convolution does not load"
    return Problem(SAVE_AFTER_OPTIMIZE, call.place, message, JIT, even_in_checks=True)


def _may_convolve(model: Value | None) -> bool:
    return not isinstance(model, Object) or any(map(_is_suspect, objects_within(model)))


def _is_suspect(part: Object) -> bool:
    """Whether it convolves, or may hold layers that the source does not show."""
    if isinstance(part, Foreign):
        unseen = part.children is not None and not all(
            isinstance(child, Object) for child in part.children.items
        )
        return unseen or not kind_of(part) or "Conv" in kind_of(part)
    assert isinstance(part, Instance)
    text = "\n".join(cls.module.code_of(cls.outline.region) for cls in part.cls.lineage)
    called = set(re.findall(r"\bself\.(\w+)\(", text)) & part.attributes.keys()
    unseen = any(not isinstance(part.attributes[name], Object) for name in called)
    borrowed = any(not base.startswith("torch.nn.") for base in part.cls.external_bases)
    return unseen or borrowed or bool(re.search(r"conv(\dd|_?transpose)", text, re.IGNORECASE))
