"""A size became a constant."""
