"""The language server. It runs the static pass only, so it never imports the user's code."""
