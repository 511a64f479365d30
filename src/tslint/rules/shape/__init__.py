"""A size became a constant."""

from tslint.rules.shape import (
    aliased_size_update,
    broadcast_assignment,
    constant_scale_factor,
    frozen_size_argument,
    scale_factor_from_size,
    size_in_sequence,
    size_in_tensor_literal,
    size_to_numpy,
    size_to_python,
    size_to_scripted_int,
    untraced_size_query,
)

MODULES = (
    aliased_size_update,
    broadcast_assignment,
    constant_scale_factor,
    frozen_size_argument,
    scale_factor_from_size,
    size_in_sequence,
    size_in_tensor_literal,
    size_to_numpy,
    size_to_python,
    size_to_scripted_int,
    untraced_size_query,
)
