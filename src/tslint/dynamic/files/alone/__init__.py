"""Runs a saved file that came without its model, so that no result can be compared."""
