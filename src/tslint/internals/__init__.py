"""The fence: every use of the private API of torch and of its runtimes lies in this package.

What all targets share is gathered here. The other modules each serve some targets, and are imported
by name. `known_cases.py` says how a change in torch is noticed.
"""

from tslint.internals import dispatch, kernels, layers, tensors
from tslint.internals.dispatch import (
    NO_TORCH_FUNCTION,
    DispatchMode,
    TorchDispatchMode,
    factories,
    is_autocasting,
    is_in_place,
    name_of,
    named_arguments,
    parameters_of,
    without_dispatch_modes,
    without_modes,
    writes_operand,
)
from tslint.internals.kernels import (
    called_before,
    deterministic_kernels,
    exact_convolutions,
    is_in_spoilt_fork,
    python_file_defining,
)
from tslint.internals.layers import (
    accelerator_probe,
    backward_hooks,
    is_batch_norm,
    is_convolution,
    module_bookkeeping,
    registries,
)
from tslint.internals.tensors import is_fake, version, wrapper
from tslint.internals.tracing import (
    CAST_RECORDS_DEVICE,
    DROPS_LONE_SIZES,
    Graph,
    Node,
    Value,
    argument_names,
    is_tracing,
    trace_kept,
    traced_value,
    unfinished_operator,
    unknown_operators,
    unobserved,
)

__all__ = [
    "CAST_RECORDS_DEVICE",
    "DROPS_LONE_SIZES",
    "NO_TORCH_FUNCTION",
    "DispatchMode",
    "Graph",
    "Node",
    "TorchDispatchMode",
    "Value",
    "accelerator_probe",
    "argument_names",
    "backward_hooks",
    "called_before",
    "deterministic_kernels",
    "exact_convolutions",
    "factories",
    "is_autocasting",
    "is_batch_norm",
    "is_convolution",
    "is_fake",
    "is_in_place",
    "is_in_spoilt_fork",
    "is_tracing",
    "module_bookkeeping",
    "name_of",
    "named_arguments",
    "parameters_of",
    "python_file_defining",
    "registries",
    "shared_failure",
    "trace_kept",
    "traced_value",
    "unfinished_operator",
    "unknown_operators",
    "unobserved",
    "version",
    "without_dispatch_modes",
    "without_modes",
    "wrapper",
    "writes_operand",
]


def shared_failure() -> str | None:
    """Why no model can be checked on this torch."""
    return dispatch.failure() or kernels.failure() or layers.failure() or tensors.failure()
