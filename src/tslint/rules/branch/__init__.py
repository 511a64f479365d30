"""A branch or loop on a size was frozen."""

from tslint.rules.branch import (
    branch_on_size,
    loop_over_size,
    min_max_of_size,
    split_of_varying_axis,
)

MODULES = (
    branch_on_size,
    loop_over_size,
    min_max_of_size,
    split_of_varying_axis,
)
