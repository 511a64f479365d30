"""ExecuTorch, the runtime for phones and embedded devices."""
