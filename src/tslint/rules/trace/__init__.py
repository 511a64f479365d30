"""What the tracer refuses."""
