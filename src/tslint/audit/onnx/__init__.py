"""Reads, audits and runs an ONNX file with no torch. Its modules need the optional `onnx`."""
