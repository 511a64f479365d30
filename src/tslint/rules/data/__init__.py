"""Tensor values left the graph or steered it."""
