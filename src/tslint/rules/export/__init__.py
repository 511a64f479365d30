"""What only `torch.export` and the ONNX exporter refuse or specialise."""
