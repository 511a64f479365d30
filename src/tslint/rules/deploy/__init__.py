"""What a script does with a model after exporting it."""
