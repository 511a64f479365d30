"""What is wrong with the user's own exported file, where no line of the model is to blame."""

from tslint.core.rule import Rule
from tslint.core.targets import CAPTURES

UNLOADABLE_FILE = Rule(
    "TSL930",
    "unloadable-file",
    summary="An exported file that its runtime cannot load.",
    help="find the step after the export that overwrites, cuts or removes a part of the file",
    captures=CAPTURES,
    severity="error",
)

FIXED_AXIS = Rule(
    "TSL931",
    "fixed-axis",
    summary="A file that is right at only some sizes of an axis that is declared to vary.",
    help="export again with that axis dynamic, or declare it fixed",
    captures=CAPTURES,
    severity="error",
    needs_other_size=True,
)

OTHER_WEIGHTS = Rule(
    "TSL932",
    "other-weights",
    summary="A file that holds other weights than the model.",
    help="load the same checkpoint for both, or export again from this model",
    captures=CAPTURES,
    severity="error",
)

FILE_MISMATCH = Rule(
    "TSL933",
    "file-mismatch",
    summary="A file that computes something else than the model, where a new export does not.",
    help="export again, and check each step that changes the file afterwards",
    captures=CAPTURES,
    severity="error",
)

PRECISION_LOSS = Rule(
    "TSL934",
    "precision-loss",
    summary="A quantised or halved file whose error is past the tolerance.",
    help="keep the sensitive layers in full precision, or accept the error with `--tolerance`",
    captures=CAPTURES,
    severity="error",
)
