"""What the runtimes that convert an exported program have in common."""
