"""The `export` target: `torch.export`, saved and run in Python."""
