"""What a limit keeps the analysis from following is reported as not checked."""

import pytest


@pytest.mark.parametrize(("depth", "followed"), [(39, True), (40, False)])
def test_call_depth(folder, depth, followed):
    chain = "".join(f"def f{n}(x): return f{n + 1}(x)\n" for n in range(1, depth))
    folder.write(
        "net.py", f"{folder.source('return f1(x)')}{chain}def f{depth}(x): return x.cuda()"
    )
    remark = "not checked: calls more than 40 deep, at net.py:46"
    for _ in ("fresh", "cached"):
        out = folder.run().out
        assert ("TSL401" in out, remark in out) == (followed, not followed)


def test_many_ways_of_calling_one_function(folder):
    calls = "".join(f"x = pick(x, 'mode{n}')\n" for n in range(24))
    helper = "def pick(x, mode):\n    return x.cuda() if mode == 'last' else x\n"
    folder.write("net.py", folder.source(f"{calls}return pick(x, 'last')") + helper)
    assert "already followed in 24 other ways, at net.py:31" in folder.run().out


def test_recursion_is_no_limit(folder):
    folder.write("net.py", folder.source("return f(x)") + "def f(x): return f(x.relu())")
    assert "not checked" not in folder.run().out
