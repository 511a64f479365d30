"""Mistakes in the arguments of an export call, which harm a sound model."""

from tslint.core.rule import Rule

UNKNOWN_AXES_KEY = Rule(
    "TSL811",
    "unknown-axes-key",
    summary="A key of `dynamic_axes` that names no input or output.",
    help="use a name from `input_names` or `output_names` as the key",
    captures=("onnx",),
)

MISORDERED_INPUT_NAMES = Rule(
    "TSL812",
    "misordered-input-names",
    summary="`input_names` in another order than the parameters that they name.",
    help="list `input_names` in the order of `forward`'s parameters",
    captures=("onnx",),
)

REPEATED_EXAMPLE_TENSOR = Rule(
    "TSL813",
    "repeated-example-tensor",
    summary="One tensor given as the example of two inputs.",
    help="give each input a tensor of its own, as with `.clone()`",
    captures=("export", "onnx"),
)

SIZE_ONE_EXAMPLE = Rule(
    "TSL814",
    "size-one-example",
    summary="An example of size 1 on an axis that is declared dynamic.",
    help="export with an example of size 2 or more on each dynamic axis",
    captures=("export",),
)

DIM_PAST_LIMIT = Rule(
    "TSL815",
    "dim-past-limit",
    summary="A `Dim` whose range goes past what the model takes.",
    help="give the `Dim` a `max` that the model takes",
    captures=("export", "onnx"),
)

RULES = (
    UNKNOWN_AXES_KEY,
    MISORDERED_INPUT_NAMES,
    REPEATED_EXAMPLE_TENSOR,
    SIZE_ONE_EXAMPLE,
    DIM_PAST_LIMIT,
)
"""A run and the pipeline treat these alike."""
