"""Mistakes in the arguments of an export call. They hold whichever targets were chosen."""
