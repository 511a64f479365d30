"""Faults of the files themselves."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

SYNTAX_ERROR = Rule(
    "TSL001",
    "syntax-error",
    summary="A file that does not parse.",
    help="correct the syntax, or exclude the file",
    captures=CAPTURES,
    severity="error",
)

UNREADABLE_FILE = Rule(
    "TSL002",
    "unreadable-file",
    summary="A file that cannot be read as source, or is beyond the limits.",
    help="save the file as UTF-8 text, or exclude it",
    captures=CAPTURES,
    severity="error",
)

UNUSED_SUPPRESSION = Rule(
    "TSL003",
    "unused-suppression",
    summary="A suppression comment that hides nothing.",
    help="remove the comment",
    captures=CAPTURES,
)

REMOVED_TORCHSCRIPT = Rule(
    "TSL004",
    "removed-torchscript",
    summary="A use of TorchScript that torch 2.16 has removed.",
    help="use plain Python within the model, and `torch.export` or ONNX to export it",
    captures=CAPTURES,
    severity="note",
)
