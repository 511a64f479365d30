"""Mistakes in the arguments of an export call. They hold whichever targets were chosen."""

from tslint.rules.export_call import (
    dim_past_limit,
    misordered_input_names,
    repeated_example_tensor,
    size_one_example,
    unknown_axes_key,
)

MODULES = (
    dim_past_limit,
    misordered_input_names,
    repeated_example_tensor,
    size_one_example,
    unknown_axes_key,
)
