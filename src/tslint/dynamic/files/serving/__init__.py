"""Checks that load and run a saved model. They import torch, and trust the file."""
