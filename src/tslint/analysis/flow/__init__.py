"""The abstract interpreter: runs a model on values that only say what kind of thing they are."""
