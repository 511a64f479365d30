"""The lines that no input ran, and whether the model's configuration switches them off."""
