from tslint.analysis.events import AttributeWrite
from tslint.analysis.library.layers import has_weights, objects_within
from tslint.analysis.values import Foreign, Instance, Object, Value, leaves
from tslint.catalogue.trace import UNREGISTERED_MODULE
from tslint.rules.check import JIT, Problem, check


@check(AttributeWrite, phases=("init",))
def unregistered_module(write: AttributeWrite) -> Problem | None:
    if not isinstance(write.owner, Instance) or not write.owner.cls.is_module:
        return None
    if _is_module(write.value) or write.owner.attributes.get(write.name) is not write.value:
        return None
    if not any(map(_hides_weights, _held_by(write.value))):
        return None
    message = f"`{write.name}` holds layers that are not registered as submodules"
    return Problem(UNREGISTERED_MODULE, write.place, message, JIT)


def _is_module(value: Value) -> bool:
    return isinstance(value, Foreign) or (isinstance(value, Instance) and value.cls.is_module)


def _held_by(value: Value) -> list[Value]:
    if isinstance(value, Instance):
        return [leaf for item in value.attributes.values() for leaf in leaves(item)]
    return list(leaves(value))


def _hides_weights(value: Value) -> bool:
    if not isinstance(value, Object) or not _is_module(value) or value.registered:
        return False
    layers = (part for part in objects_within(value) if isinstance(part, Foreign))
    return any(layer.called and has_weights(layer) for layer in layers)
