import re

from tslint.analysis.events import Call
from tslint.analysis.library.exporters import EXPORTERS, exported_model
from tslint.analysis.library.layers import kind_of, objects_within
from tslint.analysis.values import Foreign, Instance, Object
from tslint.catalogue.state import EXPORT_IN_TRAIN_MODE
from tslint.rules.check import GRAPHS, Problem, check

_BUILT_FOR_TRAINING = ("torchvision.models.", "timm.create_model")


@check(Call, (name for name, target in EXPORTERS.items() if target != "script"), phases=("script",))
def export_in_train_mode(call: Call) -> Problem | None:
    model, artifact = exported_model(call), call.result
    if not isinstance(model, Object) or not isinstance(artifact, Foreign) or not artifact.training:
        return None
    if call.keywords.get("dynamo") is not None and call.name == "torch.onnx.export":
        return None  # The legacy exporter switches to eval mode itself.
    if not any(map(_depends_on_mode, objects_within(model))):
        return None
    message = "the model is exported in train mode, with dropout and batch statistics left on"
    return Problem(EXPORT_IN_TRAIN_MODE, call.place, message, GRAPHS)


def _depends_on_mode(part: Object) -> bool:
    if part.training is not True:
        return False
    if isinstance(part, Instance):
        texts = (cls.module.code_of(cls.outline.region) for cls in part.cls.lineage)
        return any("self.training" in text for text in texts)
    assert isinstance(part, Foreign)
    sensitive = re.search("Dropout|BatchNorm|Transformer", kind_of(part))
    return bool(sensitive) or part.name.startswith(_BUILT_FOR_TRAINING)
