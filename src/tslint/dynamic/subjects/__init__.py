"""Gets a model and its examples: as named, discovered or inferred, or from a `--run` script."""
