"""What `torch.export` and the ONNX exporters refuse or specialise."""

from tslint.core.rule import Rule

EXPORT_FAILURE = Rule(
    "TSL801",
    "export-failure",
    summary="A model that runs in eager mode but cannot be exported, saved or loaded.",
    help="change the line that the error names; the evidence has the exporter's message",
    targets=("export", "onnx"),
    severity="error",
)

SPECIALISED_DIMENSION = Rule(
    "TSL802",
    "specialised-dimension",
    summary="An operation that fixes a varying dimension at the example's size.",
    help="use an operator that takes a symbolic size",
    targets=("export", "onnx"),
)

RESTRICTING_GUARD = Rule(
    "TSL803",
    "restricting-guard",
    summary="An operation that makes the exported program reject sizes that eager mode takes.",
    help="choose with `torch.cond`, or state the limit with `torch._check` and in `dims`",
    targets=("export", "onnx"),
)

SIZE_ONE_GUARD = Rule(
    "TSL804",
    "size-one-guard",
    summary="A guard that only excludes inputs for which some size is 1.",
    help="keep inputs within the range, or export a second program for the smallest ones",
    targets=("export",),
    severity="note",
)

TRANSLATION_MISMATCH = Rule(
    "TSL805",
    "translation-mismatch",
    summary="An operator whose ONNX translation gives other results than torch.",
    help="use other arguments or an equivalent operator, or try another `onnx-opset`",
    targets=("onnx",),
)

RULES = (
    EXPORT_FAILURE,
    SPECIALISED_DIMENSION,
    RESTRICTING_GUARD,
    SIZE_ONE_GUARD,
    TRANSLATION_MISMATCH,
)
