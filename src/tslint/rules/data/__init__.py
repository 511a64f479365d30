"""Tensor values left the graph or steered it."""

from tslint.rules.data import (
    branch_on_value,
    tensor_to_numpy,
    tensor_to_python,
    tensors_in_literal,
    untraced_alias,
)

MODULES = (
    branch_on_value,
    tensor_to_numpy,
    tensor_to_python,
    tensors_in_literal,
    untraced_alias,
)
