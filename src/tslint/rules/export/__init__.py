"""What only `torch.export` and the ONNX exporter refuse or specialise."""

from tslint.rules.export import (
    adaptive_pooling,
    check_of_values,
    export_failure,
    measured_operators,
    specialised_dimension,
    unsaveable_program,
)

MODULES = (
    export_failure,
    specialised_dimension,
    check_of_values,
    unsaveable_program,
    adaptive_pooling,
    measured_operators,
)
