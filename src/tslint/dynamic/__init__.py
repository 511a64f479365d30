"""Builds, exports and runs models."""
