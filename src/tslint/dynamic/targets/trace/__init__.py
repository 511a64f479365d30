"""`torch.jit.trace`."""
