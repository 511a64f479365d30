"""Caches, counters, Python randomness and train mode."""
