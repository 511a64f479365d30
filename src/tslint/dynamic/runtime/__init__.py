"""Torch as every part needs it: tensors and their comparison, devices, seeds and machine faults."""
