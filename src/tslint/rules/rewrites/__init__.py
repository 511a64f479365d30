"""The fix for a problem, where there is one that a reviewer would merge.

A rewrite takes a `Draft`, adds edits and assumptions to it, and returns what it did in words.
It raises `Unsuitable` to pass, with a reason if its pattern matched.
A fix is safe if it assumed nothing.
"""

from tslint.rules.rewrites.rewriter import Rewriter
from tslint.rules.rewrites.table import REWRITES
from tslint.rules.rewrites.trials import is_a_check, trials_for

__all__ = ["REWRITES", "Rewriter", "is_a_check", "trials_for"]
