"""Finds workarounds with which a saved script ships a model that plain export gets wrong."""
