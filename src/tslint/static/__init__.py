"""The static pass: runs the rules over a project. It never imports torch or the user's code."""

from tslint.static.linting import lint_files

__all__ = ["lint_files"]
