"""`--against`: holds a model to the eager results of an earlier git revision."""
