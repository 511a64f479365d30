"""What the functions and layers of Python, NumPy and torch return."""
