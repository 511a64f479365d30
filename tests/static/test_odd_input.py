"""No file stops a run, and none hides another's findings."""

import dataclasses
import json
import subprocess
import sys

import libcst
import pytest

import tslint
from tslint.rules import registry

HEAD = "import torch\nfrom torch import nn\nclass Net(nn.Module):\n"
PLAIN = HEAD + "    def forward(self, x):\n        return x.cuda()\n"


def places(folder):
    return [(f["code"], f["line"], f["column"], f["end_column"]) for f in folder.json()["findings"]]


@pytest.mark.parametrize(
    "data",
    [
        b"\xef\xbb\xbf" + PLAIN.encode(),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.rstrip().encode(),
        PLAIN.replace("class", "\fclass").replace("    def", "\f    def").encode(),
        PLAIN.replace("import torch", "# coding: latin-1 \xe9", 1).encode("latin-1"),
        (PLAIN + "    def other(self):\n        (y): int = 1\n").encode(),
    ],
    ids=["bom", "crlf", "cr", "no last newline", "form feeds", "cookie", "refused elsewhere"],
)
def test_ways_of_saving_a_file(folder, data):
    folder.write("my models/a net.py", data)
    assert places(folder) == [("TSL401", 5, 16, 24)]


def test_columns_count_characters(folder):
    body = "\tdef forward(self, größe):\n\t\treturn ('日本', größe.cuda())[1]\n"
    folder.write("net.py", (HEAD + body).encode())
    assert places(folder) == [("TSL401", 5, 17, 29)]


def test_columns_of_a_value_at_module_level(folder):
    text = PLAIN.replace("x.cuda()", "x + É") + "é = 1; É = torch.ones(1).cuda()\n"
    folder.write("net.py", text.encode())
    assert places(folder) == [("TSL401", 6, 12, 32)]


@pytest.mark.parametrize(
    "newer",
    [
        "type Pair[T] = tuple[T, T]",
        "def first[\n    T: int = int,\n](a: T) -> T: ...",
        "class Box[T](list[T]): ...",
        "text = f'{'a' + f'{1}'}' 'b'",
        "text = t'{1}'",
        "try: pass\nexcept KeyError, OSError: pass",
        "try: pass\nexcept* KeyError: pass",
    ],
)
def test_syntax_newer_than_the_running_python(folder, newer):
    folder.write("net.py", f"{PLAIN}{newer}\n")
    assert places(folder) == [("TSL401", 5, 16, 24)]


def test_newer_syntax_inside_the_model(folder):
    body = "    def forward[T](self, x: T):\n        print(f'{'a'}')\n        return x.cuda()\n"
    folder.write("net.py", HEAD + body)
    assert places(folder) == [("TSL401", 6, 16, 24)]


def test_a_function_that_cannot_be_analysed_is_named(folder):
    folder.model(body="(y): int = 1\nreturn x.cuda()")
    outcome = folder.run()
    assert "TSL401" in outcome.out or "not checked: LibCST cannot parse" in outcome.out


def test_a_syntax_error_is_one_finding(folder):
    folder.write("a.py", "x = 1\ndef broken(:\n")
    folder.write("b.py", "from a import *\n" + PLAIN)
    assert folder.found() == ["a.py:2 TSL001", "b.py:6 TSL401"]


def deep(kind, depth):
    return {
        "sum": "y = x" + " + x" * depth,
        "chain": "y = x" + ".relu()" * (depth // 2),
        "elif": "y = x\nif x is None: pass" + "\nelif self.a: y = -x" * depth,
        "calls": "y = " + "abs(" * (depth // 5) + "x" + ")" * (depth // 5),
    }[kind] + "\nreturn y.float().cuda()"


def run_apart(*arguments):
    """In a process of its own, so that a crash fails this test only."""
    command = [sys.executable, "-m", "tslint", "--output-format", "concise", *arguments]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 1, done.stderr
    return done.stdout


def test_nesting_within_the_limit(folder):
    for kind in ("sum", "chain", "elif", "calls"):
        folder.model(f"{kind}.py", deep(kind, 950))
    assert run_apart().count("TSL401") == 4


def test_nesting_beyond_the_limit(folder):
    for kind in ("sum", "chain", "elif", "calls"):
        for depth in (1100, 100_000):
            folder.model(f"{kind}{depth}.py", deep(kind, depth))
        folder.write(f"{kind}_newer.py", "type A = int\n" + folder.source(deep(kind, 100_000)))
    output = run_apart()
    assert output.count("TSL001") + output.count("TSL002") == 12
    assert "nested more than 1000 levels" in output


def test_cyclic_classes_and_values_end(folder):
    folder.write("a.py", "from b import *\nclass A(B): pass\nX = Y\n")
    folder.write(
        "b.py", "from a import *\nclass B(A): pass\nY = X\n" + PLAIN.replace("x.c", "(x + X).c")
    )
    assert folder.found() == ["b.py:8 TSL401"]


def test_a_rule_that_raises_is_named_and_the_rest_finish(folder, monkeypatch):
    def explode(event):
        raise KeyError("oops")

    explode.__module__ = "tslint.rules.shape.size_to_python"
    victim = next(check for check in registry.CHECKS if "int" in check.names)
    broken = dataclasses.replace(victim, function=explode)
    monkeypatch.setattr(registry, "CHECKS", (broken, *registry.CHECKS))
    registry._matching.cache_clear()
    folder.model("a.py", "return x.cuda() * int(2.5)")
    folder.model("b.py")
    outcome = folder.run("--output-format", "concise")
    registry._matching.cache_clear()
    assert outcome.code == 2
    assert outcome.out.count("TSL401") == 2
    assert "size-to-python" in outcome.out + outcome.err
    assert "a.py: KeyError" in outcome.out + outcome.err


def test_a_broken_cell_does_not_hide_the_others(folder):
    sources = ["def broken(:", PLAIN, "x = = 1"]
    cells = [{"cell_type": "code", "source": source} for source in sources]
    folder.write("notes.ipynb", json.dumps({"cells": cells}))
    found = [(f["code"], f["cell"], f["line"]) for f in folder.json()["findings"]]
    assert found == [("TSL001", 1, 1), ("TSL401", 2, 5)]


def test_libcst_validates_again_after_a_lint(tmp_path):
    (tmp_path / "net.py").write_text("x = 1\n")
    assert tslint.lint([tmp_path], cache=False).files == 1
    with pytest.raises(libcst.CSTValidationError):
        libcst.Name("")
