"""From what the user named, or holds, to a model with examples."""
