"""Operators that an exporter refuses, or that its runtime cannot run or gets wrong.

`table.py` reads what was measured, and `cures.py` what to write instead. Neither loads at start-up.
"""

from tslint.core.rule import Rule

_OTHER_OPERATORS = "compute this outside the exported model, and pass the result in or out"

REFUSED_OPERATOR = Rule(
    "TSL821",
    "refused-operator",
    summary="An operator that the exporter was measured to refuse.",
    help=_OTHER_OPERATORS,
    captures=("export", "onnx"),
    severity="error",
    refused_by=("export", "onnx"),
)

UNRUNNABLE_OPERATOR = Rule(
    "TSL822",
    "unrunnable-operator",
    summary="An operator that exports to a file which its runtime cannot load or run.",
    help=_OTHER_OPERATORS,
    captures=("export", "onnx"),
    severity="error",
    refused_by=("export", "onnx"),
)

MISTRANSLATED_OPERATOR = Rule(
    "TSL823",
    "mistranslated-operator",
    summary="An operator that was measured to give other results once it is exported.",
    help=_OTHER_OPERATORS,
    captures=("export", "onnx"),
    changes_values=True,
    needs_own_kernels=True,
)
