from pathlib import Path

import pytest

from tslint.core import globs

ROOT = Path("/work [1]/{a,b}").absolute()


@pytest.mark.parametrize(
    ("pattern", "matched", "unmatched"),
    [
        ("*.py", "a.py d/.b.py", "a.pyi"),
        ("d/*.py", "d/a.py d/e/a.py", "e/d/a.py"),
        ("d/**/a.py", "d/a.py d/e/f/a.py", "d/ba.py"),
        ("?.{py}", "a.py", "ab.py a.{py}"),
        ("{d/**/a,[bc],}.py", "d/a.py d/e/a.py b.py .py", "a.py"),
        ("[!a].py", "b.py", "a.py"),
        ("[^a].py", "^.py a.py", "b.py"),
        ("[{]a,b}", "{a,b}", "a"),
        ("a[", "a[", "a"),
    ],
)
def test_patterns(pattern, matched, unmatched):
    patterns = (globs.anchored(pattern, ROOT),)
    names = f"{matched} {unmatched}".split()
    assert [name for name in names if globs.matches(patterns, str(ROOT / name))] == matched.split()
