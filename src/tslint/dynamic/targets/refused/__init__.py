"""What `torch.export` and the ONNX exporters refuse: the call, its cure, and the way past it."""
