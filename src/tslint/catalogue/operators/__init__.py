"""Operators that an exporter refuses, or that its runtime cannot run or gets wrong.

`table.py` reads what was measured, and `cures.py` what to write instead. Neither loads at start-up.
"""
