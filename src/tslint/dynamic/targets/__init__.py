"""The targets: each has a folder, with its exporter, its runtime and its recipe."""
