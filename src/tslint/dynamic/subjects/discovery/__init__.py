"""Finds the models where none is named."""
