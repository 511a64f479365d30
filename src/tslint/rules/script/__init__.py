"""What only TorchScript's compiler refuses."""

from tslint.rules.script import (
    conflicting_type,
    dynamic_layer_choice,
    unknown_length,
    unscriptable_call,
    unscriptable_syntax,
    unscriptable_value,
    untyped_parameter,
)

MODULES = (
    unscriptable_syntax,
    unscriptable_call,
    untyped_parameter,
    conflicting_type,
    unknown_length,
    unscriptable_value,
    dynamic_layer_choice,
)
