"""What the tracer refuses."""

from tslint.rules.trace import (
    python_autograd_function,
    unregistered_module,
    untraceable_call,
    untraceable_output,
    untraceable_size_operation,
)

MODULES = (
    python_autograd_function,
    unregistered_module,
    untraceable_call,
    untraceable_output,
    untraceable_size_operation,
)
