"""A linter for the export-readiness of PyTorch models."""
