"""`torch.export`, and what every exporter that is built on it shares."""
