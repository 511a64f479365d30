"""Compares a file's results with eager mode's, and tells a fault from rounding and chance."""
