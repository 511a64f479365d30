"""Compares a model before and after a change of its source, for fixes and `--against`."""
