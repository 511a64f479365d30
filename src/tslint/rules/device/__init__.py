"""The artifact is tied to a device."""

from tslint.rules.device import (
    captured_device,
    default_recurrent_state,
    hardcoded_device,
    implicit_device,
    tensor_without_device,
)

MODULES = (
    captured_device,
    default_recurrent_state,
    hardcoded_device,
    implicit_device,
    tensor_without_device,
)
