"""Takes one model through each target, and gives each an outcome."""
