"""Applies the fixes that findings carry, and loses nothing else in the file."""
