"""Tries fixes on scratch copies before they are saved."""
