"""Captures an exported program with its guards, for every target that is built on one."""
