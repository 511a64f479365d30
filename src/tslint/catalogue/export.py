"""What `torch.export` and the ONNX exporters refuse or specialise."""

from tslint.core.rule import Rule

EXPORT_FAILURE = Rule(
    "TSL801",
    "export-failure",
    summary="A model that runs in eager mode but cannot be exported, saved or loaded.",
    help="do this step before or after the exported model, and pass its tensors in or out",
    captures=("export", "onnx"),
    severity="error",
)

SPECIALISED_DIMENSION = Rule(
    "TSL802",
    "specialised-dimension",
    summary="An operation that fixes a varying dimension at the example's size.",
    help="use an operator that takes a symbolic size",
    captures=("export", "onnx"),
    needs_other_size=True,
    leaves_guard=True,
)

RESTRICTING_GUARD = Rule(
    "TSL803",
    "restricting-guard",
    summary="An operation that makes the export hold for only some sizes that eager mode takes.",
    help="select with a mask in place of a slice, or bound the dimension in `dims`",
    captures=("export",),
    needs_other_size=True,
    leaves_guard=True,
)

SIZE_ONE_GUARD = Rule(
    "TSL804",
    "size-one-guard",
    summary="A guard that only excludes inputs for which some size is 1.",
    help="keep inputs within the range, or export a second program for the smallest ones",
    captures=("export",),
    severity="note",
    needs_other_size=True,
)

TRANSLATION_MISMATCH = Rule(
    "TSL805",
    "translation-mismatch",
    summary="An operator whose translation for another runtime gives other results than torch.",
    help="compute the same from simpler operators, or do this step outside the exported model",
    captures=("export", "onnx"),
    needs_own_kernels=True,
)

CHECK_OF_VALUES = Rule(
    "TSL806",
    "check-of-values",
    summary="An assert, raise or log that depends on a tensor's values.",
    help="use `torch._assert_async`, or skip the check if `torch.compiler.is_compiling()`",
    captures=("export", "onnx"),
    severity="error",
    refused_by=("export", "onnx"),
)

UNSAVEABLE_PROGRAM = Rule(
    "TSL807",
    "unsaveable-program",
    summary="Something that `torch.export` captures and `torch.export.save` refuses.",
    help="return a plain tuple, and write `max(n, -n)` for `abs(n)` of a size",
    captures=("export",),
    severity="error",
    refused_by=("export",),
)

ADAPTIVE_POOLING = Rule(
    "TSL808",
    "adaptive-pooling",
    summary="Adaptive pooling of a varying size to more than one cell, which ONNX lacks.",
    help=(
        "resize to a multiple of the output size first, or pool to a single cell; both change "
        "eager results"
    ),
    captures=("onnx",),
)
