"""`torch.jit.script`."""
