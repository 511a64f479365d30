"""The built model with its planned inputs and eager results, which all targets share."""
