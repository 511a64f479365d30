"""Where the analysis stops following calls. Loads without LibCST, for the summary."""

from typing import Literal

Limit = Literal["depth", "variants"]

DEEPEST_CALL = 40
MOST_VARIANTS = 24
"""The different ways of calling one function that are followed from one file."""
