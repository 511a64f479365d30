"""Joins the passes: paths in, a finished report out."""
