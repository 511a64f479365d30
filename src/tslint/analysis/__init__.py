"""What the source means: outlines, names, calls and the flow of values."""
