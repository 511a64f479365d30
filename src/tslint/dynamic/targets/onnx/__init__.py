"""`torch.onnx.export`, and ONNX Runtime."""
