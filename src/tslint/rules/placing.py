"""Reads the calls that can put a tensor on a device."""

from tslint.analysis.events import Call
from tslint.analysis.library import vocabulary
from tslint.analysis.library.placement import LEGACY_CONSTRUCTORS, requested_device
from tslint.analysis.values import Device, Instance, Object, Tensor
from tslint.rules.check import Note, operators

MAKING = (*operators(vocabulary.FACTORIES), *LEGACY_CONSTRUCTORS)
PLACING = (
    *MAKING,
    *operators(vocabulary.LIKE_FACTORIES, vocabulary.NEW_FACTORIES, "new_tensor to cuda cpu type"),
    ".to",
    ".cuda",
)


def device_of(call: Call) -> Device | None:
    """The device that the call asks for, if it is made on a tensor or a module."""
    owner = call.receiver
    if call.name.startswith("."):
        if not isinstance(owner, Object) or (
            isinstance(owner, Instance) and not owner.cls.is_module
        ):
            return None
    elif call.name not in MAKING and not isinstance(call.argument(0, "input"), Tensor):
        return None
    return requested_device(call)


def is_exported_on_gpu(call: Call) -> bool:
    return call.place.activation.settings.device != "cpu"


def clashes_on_gpu(call: Call) -> bool:
    """Whether the export is made on a GPU, where this call's CPU tensor stops eager mode."""
    return is_exported_on_gpu(call) and call.clashes and not call.moved


def source_of(device: Device) -> Note:
    return device.read, "the device comes from here"
