"""The values that the parts of the dynamic pass hand to each other. Nothing here imports torch."""
